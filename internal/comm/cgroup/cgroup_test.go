package cgroup

import (
	"math"
	"testing"
	"testing/fstest"
)

func readMockLimits(memberships string) []Limit {
	root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(memberships)}}
	for name, content := range map[string]string{
		"job/memory.max": "1200", "job/cpu.max": "600000 100000",
		"job/step/memory.max": "max", "job/step/cpu.max": "max 100000",
		"job/step/large/memory.max": "3000",
		"job/step/small/memory.max": "100", "job/step/small/cpu.max": "50000 100000",
		"memory/memory.limit_in_bytes": "9223372036854771712", "memory/v1/memory.limit_in_bytes": "2000",
		"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000",
		"cpu/v1/cpu.cfs_quota_us": "400000", "cpu/v1/cpu.cfs_period_us": "50000",
	} {
		root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return readLimits(root)
}

func TestEachLimitIsDividedAmongTheRanksThatShareIt(t *testing.T) {
	const large, small, v1 = "0::/job/step/large\n", "0::/job/step/small\n", "5:cpu,cpuacct:/v1\n4:memory:/v1\n0::/\n"
	for _, test := range []struct {
		memberships []string
		expected    Limit
	}{
		{[]string{large}, Limit{CPUs: 6, Bytes: 1200}},
		{[]string{large, large, small}, Limit{CPUs: 2, Bytes: 400}},
		{[]string{small, large, large}, Limit{CPUs: 0.5, Bytes: 100}},
		{[]string{large, "0::/other\n"}, Limit{CPUs: 6, Bytes: 1200}},
		{[]string{v1, v1}, Limit{CPUs: 4, Bytes: 1000}},
		{[]string{"5:cpu:/v1\n", "5:cpu:/v1\n"}, Limit{CPUs: 4, Bytes: math.MaxInt}},
		{[]string{"5:cpu:/\n4:memory:/\n", v1}, unlimited},
		{[]string{""}, unlimited},
	} {
		var hostLimits [][]Limit
		for _, memberships := range test.memberships {
			hostLimits = append(hostLimits, readMockLimits(memberships))
		}
		if share := ComputeShare(hostLimits[0], hostLimits); share != test.expected {
			t.Errorf("the first of %q has %+v, expected %+v", test.memberships, share, test.expected)
		}
	}
}
