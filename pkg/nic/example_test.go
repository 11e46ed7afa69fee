package nic_test

import (
	"context"
	"fmt"
	"log"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"transferbench/pkg/nic"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

// Both ends are in one process here. Between hosts, the addresses would travel through package collective.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	const size = 5
	memory, err := syscall.Mmap(-1, 0, 2*size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	check(err)
	source, destination := memory[:size], memory[size:]
	copy(source, "hello")

	open := func(buffer []byte, passive bool) nic.Endpoint {
		settings := nic.Settings{
			Transport: topology.TCP, NIC: "tcp:lo", Passive: passive, Repeats: 1, Timeout: 30 * time.Second,
			Options: transfer.DefaultOptions(&topology.Host{}).NIC,
		}
		flow := nic.Flow{Address: uintptr(unsafe.Pointer(&buffer[0])), Lanes: []transfer.Span{{Bytes: size}}, Source: !passive}
		endpoint, err := nic.Open(ctx, settings, []nic.Flow{flow})
		check(err)
		return endpoint
	}
	active, passive := open(source, false), open(destination, true)
	defer active.Close()
	defer passive.Close()
	check(active.Connect(ctx, [][]byte{passive.Address(0)}))
	check(passive.Connect(ctx, [][]byte{active.Address(0)}))

	var group errgroup.Group
	for _, worker := range append(active.Workers(), passive.Workers()...) {
		group.Go(func() error { return worker(ctx) })
	}
	check(group.Wait())
	fmt.Println(string(destination))
	// Output: hello
}
