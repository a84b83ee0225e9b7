package main

func helper(int) int { return 3 }
