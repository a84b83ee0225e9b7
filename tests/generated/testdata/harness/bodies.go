package main

// subjects is a placeholder, so that this package type-checks. The test replaces this file with the generated kernels.
var subjects []subject
