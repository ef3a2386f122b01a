// The harness's meter.c, in Go: a call into C would cost more than an empty task.

package main

import (
	"encoding/json"
	"math"
	"os"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	_ "unsafe" // for go:linkname
)

const maxSamples = 8192

// Go has no thread-local data, so there is a tally for each of the scheduler's processors.
type tally struct {
	jobs     uint64
	sumOfIDs uint64    // published by jobs
	_        [112]byte // keeps tallies two cache lines apart
}

var (
	jobCount uint64
	tallies  = make([]tally, runtime.GOMAXPROCS(0)+runtime.NumCPU())

	// One job in 2^sampleShift is timed. Its entry holds its start, then its latency.
	samples     []time.Duration
	sampleShift uint

	started      time.Time
	elapsed, cpu time.Duration
	idleBytes    uint64

	figures = map[string]uint64{} // the workload's own
)

// procPin returns the caller's processor, and keeps it there until procUnpin, as sync.Pool does.
//
//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

func processCPU() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		fail("getrusage: %v", err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func statusBytes(field string) uint64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), field+":")
	text, _, _ := strings.Cut(rest, "kB")
	kib, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil {
		fail("cannot read %s from /proc/self/status", field)
	}
	return kib * 1024
}

func peakBytes() uint64 {
	return statusBytes("VmHWM")
}

func meterInit(count uint64) {
	jobCount = count
	for count>>sampleShift > maxSamples {
		sampleShift++
	}
	samples = make([]time.Duration, count>>sampleShift)
	idleBytes = peakBytes()
}

func meterStart() {
	cpu = processCPU()
	started = time.Now()
}

func sampleOf(id uint64) *time.Duration {
	if index := id >> sampleShift; index<<sampleShift == id {
		return &samples[index-1]
	}
	return nil
}

func jobBegin(id uint64) {
	if sample := sampleOf(id); sample != nil {
		*sample = time.Since(started)
	}
}

func jobEnd(id uint64) {
	if sample := sampleOf(id); sample != nil {
		*sample = time.Since(started) - *sample
	}
	own := &tallies[procPin()]
	own.sumOfIDs += id
	atomic.AddUint64(&own.jobs, 1) // pairs with the load in jobsEnded
	procUnpin()
}

func jobsEnded() (jobs uint64) {
	for i := range tallies {
		jobs += atomic.LoadUint64(&tallies[i].jobs)
	}
	return jobs
}

// meterStop waits until every job has ended, pausing as meter_stop() does, and stops the clocks.
func meterStop() {
	for ended := jobsEnded(); ended < jobCount; ended = jobsEnded() {
		share := math.Min(float64(jobCount-ended)/float64(ended+1)/4, 0.05)
		time.Sleep(20*time.Microsecond + time.Duration(share*float64(time.Since(started))))
	}
	elapsed = time.Since(started)
	cpu = processCPU() - cpu
}

// meterReport prints the figures; it fails if a job was lost or repeated.
func meterReport() {
	ended, sumOfIDs := jobsEnded(), uint64(0)
	for i := range tallies {
		sumOfIDs += tallies[i].sumOfIDs
	}
	if ended != jobCount || sumOfIDs != jobCount*(jobCount+1)/2 {
		fail("jobs were lost or repeated: %d ended, of %d", ended, jobCount)
	}

	sort.Slice(samples, func(a, b int) bool { return samples[a] < samples[b] })
	err := json.NewEncoder(os.Stdout).Encode(map[string]any{
		"jobs":       ended,
		"elapsed_ns": elapsed,
		"cpu_ns":     cpu,
		"p50_ns":     samples[len(samples)/2],
		"p99_ns":     samples[len(samples)*99/100],
		"max_ns":     samples[len(samples)-1],
		"peak_bytes": peakBytes(),
		"idle_bytes": idleBytes,
		"more":       figures,
	})
	if err != nil {
		fail("cannot print the figures: %v", err)
	}
}
