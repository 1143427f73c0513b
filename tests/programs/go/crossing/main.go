// Calls C, which calls Go, twice over, on a goroutine whose stack moves meanwhile.
package main

/*
#include "crossing.h"
*/
import "C"

var sink int

//go:noinline
func descend(depth int) int {
	var padding [64]int
	padding[depth%len(padding)] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + padding[sink&63]
}

//export goOuter
func goOuter() {
	sink += descend(100)
	C.c_inner()
}

//export goInner
func goInner() {
	sink += descend(400)
	for end := C.cpu_ms() + 150; C.cpu_ms() < end; {
		spin()
	}
}

//go:noinline
func spin() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//export goFromThread
func goFromThread() {
	goInner()
}

//export goNothing
func goNothing() {}

// Most samples fall in the middle of a switch of stacks.
//
//go:noinline
func shuttle() {
	for end := C.cpu_ms() + 400; C.cpu_ms() < end; {
		for i := 0; i < 1000; i++ {
			C.c_bounce()
		}
	}
}

func main() {
	C.c_outer()
	C.c_start_thread()
	shuttle()
}
