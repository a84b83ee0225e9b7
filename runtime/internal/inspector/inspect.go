package inspector

import (
	"encoding/binary"
	"slices"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/grid"
)

// job inspects one group of indirect accesses.
type job struct {
	*indirect.Inspection
	result *indirect.InspectionResult
	// cached is not nil if the job only verifies that cached result.
	cached *indirect.InspectionResult
}

// FindResults adds the results for the indirect accesses of analysis to launch's parameters, and their IDs to its
// signature. It returns a request if some results are not cached. A request covers one depth of indirection.
func (in *Inspector) FindResults(launch *Launch, analysis *access.LaunchAnalysis) *Request {
	cache, parameters := &launch.cache, &launch.Parameters
	cache.selected = cache.selected[:0]
	var jobs []*job
	for _, accesses := range analysis.IndirectGroups {
		if len(jobs) > 0 && accesses.Depth > jobs[0].Depth {
			break
		}
		e, newJob := in.selectEntry(launch, analysis, accesses)
		if newJob != nil {
			jobs = append(jobs, newJob)
		}
		var result *indirect.InspectionResult
		if e != nil {
			result = &e.result
			launch.Signature = binary.AppendVarint(launch.Signature, result.ID)
		}
		launch.Signature = append(launch.Signature, 0)
		cache.selected = append(cache.selected, e)
		parameters.InspectionResults = append(parameters.InspectionResults, result)
	}
	if len(jobs) == 0 {
		return nil
	}
	if in.lastInspected != in.submission && slices.ContainsFunc(jobs, func(j *job) bool { return j.cached == nil }) {
		in.lastInspected = in.submission
		in.inspectionCount.Add(1)
	}
	return in.newInspectionRequest(jobs, launch, analysis)
}

// selectEntry returns the cache entry for accesses, or nil if they are not inspected,
// and any job that must run before the entry is used.
func (in *Inspector) selectEntry(
	launch *Launch,
	analysis *access.LaunchAnalysis,
	accesses *indirect.AccessGroup,
) (*entry, *job) {
	cache, parameters := &launch.cache, &launch.Parameters
	if in.isDryRun || !accesses.RequiresInjectivity && !accesses.HasDependencies(parameters.InspectionResults) {
		return nil, nil
	}
	group := in.findGroup(launch, accesses)
	cache.key = append(cache.key[:0], launch.MappingKey...)
	cache.key = analysis.AppendPartitionKey(cache.key, &parameters.Policy)
	cache.key = accesses.AppendKey(cache.key, parameters)
	e := group.findEntry(cache.key, accesses.Depth, in.submission)
	switch {
	case e == nil && (accesses.RequiresInjectivity || group.shouldInspect(cache.key, accesses.Depth, in.submission)):
		e = in.addEntry(group, cache.key, accesses.Depth)
		return e, &job{Inspection: accesses.NewInspection(parameters), result: &e.result}
	case e != nil && cachecheck.Enabled.Load() && cache.verification.markIfDue(in.submission, len(parameters.InspectionResults)):
		recomputed := &indirect.InspectionResult{ID: e.result.ID}
		return e, &job{Inspection: accesses.NewInspection(parameters), result: recomputed, cached: &e.result}
	}
	return e, nil
}

// verification records which cache hits of a submission have been verified,
// since the submission finds them again after each request.
type verification struct {
	submission int64
	hitCount   int
}

// markIfDue reports whether the hit at index has yet to be verified, and marks it as verified.
func (v *verification) markIfDue(submission int64, index int) bool {
	if v.submission == submission && index < v.hitCount {
		return false
	}
	*v = verification{submission, index + 1}
	return true
}

func (in *Inspector) newInspectionRequest(jobs []*job, launch *Launch, analysis *access.LaunchAnalysis) *Request {
	results := slices.Clone(launch.Parameters.InspectionResults)
	// All jobs that read an index buffer share one window on it.
	var parameters []int
	for _, j := range jobs {
		for i, parameter := range j.IndexParameters {
			j.Sources[i].Box = j.ComputeLoadedBox(i, analysis.Chunk, results)
			if !slices.Contains(parameters, parameter) {
				parameters = append(parameters, parameter)
			}
		}
	}
	request := &Request{Name: "inspection"}
	for _, parameter := range parameters {
		request.Reads = append(request.Reads, Read{launch.Buffers[parameter], func(rank int) (region grid.Region) {
			for _, j := range jobs {
				if i := slices.Index(j.IndexParameters, parameter); i >= 0 {
					region = append(region, j.ComputeLoadedBox(i, analysis.Split.Chunk(rank), results))
				}
			}
			return region
		}})
	}
	workerCount := in.workerCount
	request.Run = func(c *collective.Comm, arrays []*grid.Array) error {
		for _, j := range jobs {
			for i, parameter := range j.IndexParameters {
				j.Sources[i].Array = arrays[slices.Index(parameters, parameter)]
			}
		}
		return runJobs(c, jobs, analysis, workerCount)
	}
	return request
}

func runJobs(c *collective.Comm, jobs []*job, analysis *access.LaunchAnalysis, workerCount int) error {
	for i, j := range jobs {
		if j.RequiresInjectivity {
			if err := checkRaces(c, j.Inspection, analysis.Chunk); err != nil {
				return err
			}
		}
		equivalent := slices.IndexFunc(jobs[:i], func(other *job) bool { return other.IsEquivalent(j.Inspection) })
		if equivalent >= 0 && j.cached == nil {
			j.ShareCache(jobs[equivalent].Inspection)
		}
		j.result.Split, j.result.Chunk = analysis.Split, analysis.Chunk
		for _, chunk := range analysis.DeviceChunks {
			j.result.Requirements = append(j.result.Requirements, j.ComputeRequirement(chunk.Items, workerCount))
		}
	}
	if err := gatherDenseRanges(c, jobs); err != nil {
		return err
	}
	for _, j := range jobs {
		if j.cached != nil {
			cachecheck.Compare("inspection", j.cached, j.result)
		}
	}
	return nil
}

// gatherDenseRanges adds the dense range of every rank to each job's result.
func gatherDenseRanges(c *collective.Comm, jobs []*job) error {
	type summary struct {
		DenseRange grid.Box
		HasGhosts  bool
	}
	local := make([]summary, len(jobs))
	for i, j := range jobs {
		for _, requirement := range j.result.Requirements {
			local[i].DenseRange = local[i].DenseRange.BoundingBox(requirement.DenseRange)
			local[i].HasGhosts = local[i].HasGhosts || len(requirement.GhostRows) > 0
		}
	}
	gathered, err := collective.AllGather(c, local)
	for i, s := range gathered {
		result := jobs[i%len(jobs)].result
		result.DenseRanges = append(result.DenseRanges, s.DenseRange)
		result.HasGhosts = result.HasGhosts || s.HasGhosts
	}
	return err
}

// checkRaces returns an error if two items access one element and one of them writes it.
// The elements are distributed over the ranks, and each rank checks its share.
func checkRaces(c *collective.Comm, inspection *indirect.Inspection, chunk grid.Box) error {
	byRank := make([][]indirect.ElementAccess, c.Ranks())
	if !chunk.Empty() {
		err := inspection.ForEachAccess(chunk, func(a indirect.ElementAccess) {
			rank := inspection.GetCheckingRank(a.Element, len(byRank))
			byRank[rank] = append(byRank[rank], a)
		})
		if err != nil {
			return err
		}
	}
	var received []indirect.ElementAccess
	err := exchangeLists(c, byRank, func(_ int, list []indirect.ElementAccess) { received = append(received, list...) })
	if err != nil {
		return err
	}
	return inspection.FindRace(received)
}
