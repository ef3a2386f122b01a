// The workloads of fibers/, on goroutines. The files there describe them.

package main

import (
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	sockets = 256
	settle  = 10 * time.Millisecond
)

func runSpawn() {
	batch := setting("batch", 100, 1)
	var group sync.WaitGroup

	runtime.GOMAXPROCS(1)
	meterStart()
	for done := uint64(0); done < jobCount; done += batch {
		count := jobCount - done
		if count > batch {
			count = batch
		}
		group.Add(int(count))
		for id := done + 1; id <= done+count; id++ {
			jobBegin(id)
			go func(id uint64) {
				jobEnd(id)
				group.Done()
			}(id)
		}
		group.Wait()
	}
	meterStop()
}

// play measures two goroutines. Each side gets its first job: 1 or 2.
func play(side func(first uint64)) {
	ended := make(chan struct{})

	runtime.GOMAXPROCS(1)
	meterStart()
	go func() {
		side(2)
		close(ended)
	}()
	side(1)
	<-ended
	meterStop()
}

func runYield() {
	// An atomic would cost time. On one processor only a preemption can spoil a count, and by little.
	var latestID uint64
	var switches [2]uint64

	play(func(first uint64) {
		for id := first; id <= jobCount; id += 2 {
			jobBegin(id)
			latestID = id
			runtime.Gosched()
			if latestID != id {
				switches[first%2]++
			}
			jobEnd(id)
		}
	})
	if total := switches[0] + switches[1]; total+1 < jobCount/10*9 {
		fail("only %d yields let the other goroutine run", total)
	}
}

func runHandOver() {
	turns := [2]chan struct{}{make(chan struct{}), make(chan struct{})}
	var latestID uint64
	handOver := func(id uint64) {
		jobBegin(id)
		turns[id%2] <- struct{}{}
	}

	play(func(first uint64) {
		if first == 2 {
			handOver(1)
		}
		for id := first; id <= jobCount; id += 2 {
			<-turns[first%2]
			if latestID++; latestID != id {
				fail("job %d ran out of turn", id)
			}
			jobEnd(id)
			if id < jobCount {
				handOver(id + 1)
			}
		}
	})
}

func heldBytes() uint64 {
	return statusBytes("VmRSS") + statusBytes("VmPTE")
}

// waitForPeer reads from a concrete type, since an interface would move the buffer to the heap.
func waitForPeer(socket *os.File, id uint64, started *sync.WaitGroup) {
	var bytes [receiveSize]byte

	started.Done()
	if _, err := socket.Read(bytes[:]); err != io.EOF {
		fail("a receive gave %v, and not the end", err)
	}
	jobEnd(id)
}

func runWaiting() {
	after := time.Duration(setting("after_ms", 3000, 0)) * time.Millisecond
	var ours [sockets]*os.File
	var peers [sockets]int
	var started sync.WaitGroup

	runtime.GOMAXPROCS(1)
	for i := range ours {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
		if err != nil {
			fail("socketpair: %v", err)
		}
		ours[i], peers[i] = os.NewFile(uintptr(pair[0]), "socket"), pair[1]
	}
	figures["before_bytes"] = heldBytes()

	meterStart()
	started.Add(int(jobCount))
	for id := uint64(1); id <= jobCount; id++ {
		jobBegin(id)
		go waitForPeer(ours[id%sockets], id, &started)
	}
	started.Wait()
	time.Sleep(settle)
	figures["spawned"], figures["waiting_bytes"] = jobCount, heldBytes()

	for _, peer := range peers {
		if err := syscall.Shutdown(peer, syscall.SHUT_WR); err != nil {
			fail("shutdown: %v", err)
		}
	}
	meterStop()
	time.Sleep(after)
	figures["after_bytes"] = heldBytes()
}
