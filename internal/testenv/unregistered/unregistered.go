// Package unregistered provides a test kernel whose source is not registered with Skein.
package unregistered

// Kernel does nothing.
type Kernel struct{}

// Run implements skein.Kernel1.
func (Kernel) Run(int) {}
