// Spends its time in each shape of stack that Go has. It imports little, to build quickly.
//
// It prints, as the runtime sees them, the callers of spin: "frame NAME FILE LINE", innermost first.
package main

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

var sink int
var kept []byte

// Load on the machine must not cost samples, so the time is the process's own.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(work func()) {
	for end := cpuTime() + 150*time.Millisecond; cpuTime() < end; {
		work()
	}
}

var hasPrinted bool

//go:noinline
func spin() {
	if !hasPrinted {
		hasPrinted = true
		callers := make([]uintptr, 32)
		frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
		for more := true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			println("frame", frame.Function, frame.File, frame.Line)
		}
	}
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

type ledger struct{ entries int }

func inner() {
	spin()
}

func (l *ledger) post() {
	l.entries++
	inner()
}

//go:noinline
func each[T any](items []T, visit func(T)) {
	for _, item := range items {
		visit(item)
	}
}

func named() {
	each([]*ledger{{}}, func(l *ledger) {
		l.post()
	})
}

func readClock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// The runtime does this on the system stack, and with no system call, at which a tracer's
// interrupt would take effect first.
func readCallers() {
	callers := make([]uintptr, 32)
	for i := 0; i < 1000; i++ {
		sink += runtime.Callers(0, callers)
	}
}

//go:noinline
func descend(depth int) int {
	var padding [64]int
	padding[depth%len(padding)] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + padding[sink&63]
}

func grow() {
	done := make(chan int)
	go func() { done <- descend(100) }()
	sink += <-done
}

func collect() {
	for i := 0; i < 1000; i++ {
		kept = make([]byte, 4096)
	}
}

var nowhere *int

//go:noinline
func fault() {
	defer func() { _ = recover() }()
	sink += *nowhere
}

//go:noinline
func tidyUp() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

// Nearly all of a fault is its signal, so this one lingers in the panic that follows.
//
//go:noinline
func faultSlowly() {
	defer func() {
		tidyUp()
		_ = recover()
	}()
	sink += *nowhere
}

// A loop without calls yields only to a signal, which each collection sends.
//
//go:noinline
func hog(stop *int32) {
	for atomic.LoadInt32(stop) == 0 {
	}
}

func preempt() {
	var stop int32
	go hog(&stop)
	repeat(runtime.GC)
	atomic.StoreInt32(&stop, 1)
}

func main() {
	for _, work := range []func(){named, readClock, readCallers, collect, faultSlowly} {
		repeat(work)
	}
	for i := 0; i < 4; i++ { // Only a small part of a fault is its handler.
		repeat(fault)
	}
	// With more processors, most of the time of this would go to waking the others.
	processors := runtime.GOMAXPROCS(1)
	repeat(grow)
	runtime.GOMAXPROCS(processors)
	preempt()
}
