//go:build !double

package main

func helper(int) int { return 1 }
