package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// measurement contains the timings of one case: times[implementation][round], in seconds.
type measurement struct {
	benchmarkCase
	times [][]float64
}

func (r measurement) computeMedian(index int) float64 {
	return slices.Sorted(slices.Values(r.times[index]))[len(r.times[index])/2]
}

// computeSpeedup returns the median time of the implementation at index, divided by Skein's median time.
func (r measurement) computeSpeedup(index int) float64 {
	return r.computeMedian(index) / r.computeMedian(0)
}

// noResult is printed by an implementation whose result cannot be compared.
const noResult = "none"

func (r benchmarkCase) measure(directory string) ([][]float64, error) {
	times := make([][]float64, len(r.implementations))
	resultTexts := make([]string, len(r.implementations))
	for range *rounds {
		// The order is randomized because a process reuses the pages that its predecessor freed, and page speed varies.
		for _, i := range rand.Perm(len(r.implementations)) {
			seconds, resultText, err := r.runImplementation(r.implementations[i], directory)
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], seconds)
			resultTexts[i] = resultText
		}
		for i, c := range r.implementations {
			if !areResultsEqual(resultTexts[i], resultTexts[0]) {
				return nil, fmt.Errorf("%s computed %s, but Skein computed %s", c.name, resultTexts[i], resultTexts[0])
			}
		}
	}
	return times, nil
}

// areResultsEqual compares two printed results to a relative 1e-5. NaN equals nothing.
func areResultsEqual(actualText, expectedText string) bool {
	if actualText == noResult || expectedText == noResult {
		return true
	}
	actual, actualErr := strconv.ParseFloat(actualText, 64)
	expected, expectedErr := strconv.ParseFloat(expectedText, 64)
	return actualErr == nil && expectedErr == nil && math.Abs(actual-expected) <= 1e-5*math.Abs(expected)
}

// runImplementation runs c in directory, and parses its output: one or more times, followed by the result.
func (r benchmarkCase) runImplementation(
	c implementation, directory string,
) (seconds float64, resultText string, err error) {
	arguments := append(slices.Clip(c.command[1:]), r.workload, fmt.Sprint(r.size), fmt.Sprint(r.repeats))
	command := exec.Command(c.command[0], arguments...)
	command.Stderr, command.Dir = os.Stderr, directory
	start := time.Now()
	output, err := command.Output()
	if err != nil {
		return 0, "", fmt.Errorf("%v: %w", command, err)
	}
	processSeconds := time.Since(start).Seconds()
	fields := strings.Fields(string(output))
	if len(fields) < 2 {
		return 0, "", fmt.Errorf("%v printed %q", command, output)
	}
	resultText = fields[len(fields)-1]
	times := make([]float64, len(fields)-1)
	for i := range times {
		if times[i], err = strconv.ParseFloat(fields[i], 64); err != nil {
			return 0, "", fmt.Errorf("%v printed %q: %w", command, output, err)
		}
	}
	switch {
	case r.timesWholeProcess:
		return processSeconds, resultText, nil
	case r.summarise != nil:
		return r.summarise(times), resultText, nil
	}
	return times[0], resultText, nil
}
