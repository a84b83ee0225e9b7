package devices

import (
	"slices"
	"strings"
	"testing"
)

// assignAll takes and returns a string for each rank, with one character for each GPU.
func assignAll(visible []string) (shares []string) {
	var candidates [][]string
	for _, ids := range visible {
		candidates = append(candidates, strings.Split(ids, ""))
	}
	for rank := range candidates {
		shares = append(shares, strings.Join(assignGPUs(candidates, rank), ""))
	}
	return shares
}

func TestGPUsAreDividedAmongTheRanksThatSeeThem(t *testing.T) {
	for visible, expected := range map[string]string{
		"abcd,abcd": "ab,cd", "ab,ab,ab,ab": "a,a,b,b", "ab,cd": "ab,cd", "ab,ab,cd,cd": "a,b,c,d", "ab,ba": "a,b",
		",ab": ",ab", "abcd,a": "bcd,a", "abcd,abcd,abcd,abc": "b,c,d,a",
	} {
		if actual := strings.Join(assignAll(strings.Split(visible, ",")), ","); actual != expected {
			t.Errorf("%s gave %s, expected %s", visible, actual, expected)
		}
	}
}

func TestEveryVisibleGPUIsUsedAndEveryRankGetsOne(t *testing.T) {
	const ids, rankCount = "abcd", 3
	for masks := range 1 << (len(ids) * rankCount) {
		visible := make([]string, rankCount)
		for bit := range len(ids) * rankCount {
			if masks>>bit&1 != 0 {
				visible[bit/len(ids)] += string(ids[bit%len(ids)])
			}
		}
		shares := assignAll(visible)
		for rank, share := range shares {
			isIdle := func(id rune) bool { return !strings.ContainsRune(strings.Join(shares, ""), id) }
			if (share == "") != (visible[rank] == "") || strings.Trim(share, visible[rank]) != "" ||
				slices.ContainsFunc([]rune(visible[rank]), isIdle) {
				t.Fatalf("%q gave %q", visible, shares)
			}
		}
	}
}
