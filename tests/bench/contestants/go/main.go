// The workloads in Go, with a contestant's command line.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// The NAME=VALUE arguments that nothing has asked for yet.
var settings = map[string]uint64{}

func fail(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench-go: "+format+"\n", args...)
	os.Exit(1)
}

// setting takes an argument, which must be at least `least`.
func setting(name string, fallback, least uint64) uint64 {
	value, given := settings[name]
	if !given {
		return fallback
	}
	if value < least {
		fail("%s must be at least %d", name, least)
	}
	delete(settings, name)
	return value
}

// useThreads gives Go as many CPUs as the other contestants' threads could use.
func useThreads(count uint64) {
	if count < uint64(runtime.NumCPU()) {
		runtime.GOMAXPROCS(int(count))
	}
}

// spin is that of spin.h. The compiler cannot see that its result is unused.
//
//go:noinline
func spin(turns uint64) uint64 {
	value := uint64(3)
	for ; turns > 0; turns-- {
		value *= value
	}
	return value
}

// runExecute has `workers` goroutines on a channel or, with spawn=1, a goroutine for each task.
func runExecute() {
	producers, workers := setting("producers", 1, 1), setting("workers", 2, 1)
	spins, queue := setting("spins", 0, 0), setting("queue", 4096, 1)
	task := func(id uint64) {
		spin(spins)
		jobEnd(id)
	}
	submit := func(id uint64) { go task(id) }

	useThreads(producers + workers)
	if setting("spawn", 0, 0) == 0 {
		tasks := make(chan uint64, queue)
		submit = func(id uint64) { tasks <- id }
		for i := uint64(0); i < workers; i++ {
			go func() {
				for id := range tasks {
					task(id)
				}
			}()
		}
	}

	meterStart()
	var producing sync.WaitGroup
	for i := uint64(0); i < producers; i++ {
		producing.Add(1)
		go func(first, last uint64) {
			defer producing.Done()
			for id := first; id <= last; id++ {
				jobBegin(id)
				submit(id)
			}
		}(jobCount*i/producers+1, jobCount*(i+1)/producers)
	}
	producing.Wait()
	meterStop()
}

// sum is the task that forks.h describes.
func sum(first, last uint64) uint64 {
	if first == last {
		jobEnd(first)
		return first
	}
	middle := (first + last) / 2
	var child struct {
		done sync.WaitGroup
		sum  uint64
	}

	jobBegin(middle + 1)
	child.done.Add(1)
	go func() {
		child.sum = sum(middle+1, last)
		child.done.Done()
	}()
	own := sum(first, middle)
	child.done.Wait()
	return own + child.sum
}

func runForkJoin() {
	useThreads(setting("workers", 2, 1))
	meterStart()
	jobBegin(1)
	if sum(1, jobCount) != jobCount*(jobCount+1)/2 {
		fail("a task did not get its child's result")
	}
	meterStop()
}

func main() {
	workloads := map[string]func(){
		"execute":   runExecute,
		"fork-join": runForkJoin,
		"http":      runHTTP,
		"spawn":     runSpawn,
		"yield":     runYield,
		"hand-over": runHandOver,
		"waiting":   runWaiting,
	}
	if len(os.Args) < 2 || workloads[os.Args[1]] == nil {
		fmt.Fprintf(os.Stderr, "Usage: %s WORKLOAD [NAME=VALUE...]\n", os.Args[0])
		fmt.Fprintln(os.Stderr, "Workloads: execute fork-join http spawn yield hand-over waiting")
		os.Exit(2)
	}
	for _, argument := range os.Args[2:] {
		name, text, _ := strings.Cut(argument, "=")
		value, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			fail("%s must be a whole number, not '%s'", name, text)
		}
		settings[name] = value
	}

	meterInit(setting("count", 1000000, 1))
	workloads[os.Args[1]]()
	for name := range settings {
		fail("%s has no use for '%s'", os.Args[1], name)
	}
	meterReport()
}
