package divergence

import "testing"

// testCluster delivers messages synchronously between checkers.
type testCluster struct {
	checkers   []Checker
	mismatches []Mismatch
}

type testOutput struct {
	*testCluster
	rank int
}

func (o testOutput) SendHashes(parent int, hashes []CallHash) {
	o.checkers[parent].AddChildHashes(o.rank, hashes)
}
func (o testOutput) SendVerifiedStep(child int, step int64) { o.checkers[child].SetVerifiedStep(step) }
func (o testOutput) ReportVerified(int64)                   {}
func (o testOutput) ReportMismatch(mismatch Mismatch)       { o.mismatches = append(o.mismatches, mismatch) }

func TestVerificationStopsAtFirstMismatch(t *testing.T) {
	const rankCount, divergentRank = 20, 11
	cluster := &testCluster{}
	for rank := range rankCount {
		cluster.checkers = append(cluster.checkers, NewChecker(rank, rankCount, testOutput{cluster, rank}))
	}
	for step := range uint64(3) {
		for rank := range rankCount {
			hash := CallHash{Hash: step, Urgent: true}
			if step == 2 && rank == divergentRank {
				hash.Hash++
			}
			cluster.checkers[rank].AddLocalHashes([]CallHash{hash})
		}
	}
	for rank, checker := range cluster.checkers {
		if checker.VerifiedStep != 2 {
			t.Errorf("rank %d verified step %d, expected 2", rank, checker.VerifiedStep)
		}
	}
	if found := cluster.mismatches; len(found) != 1 || found[0].Step != 3 || found[0].PeerRank != divergentRank {
		t.Errorf("got mismatches %v, expected one at step 3 from rank %d", found, divergentRank)
	}
}
