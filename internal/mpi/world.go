package mpi

import (
	"errors"
	"runtime"

	"transferbench/internal/dl"
)

// World is this process's place among the ranks. One goroutine may use its collectives, and others its Mailbox.
type World struct {
	Rank, Size int
	// Library is the name that was loaded.
	Library string

	*library
	// Collectives and mail have a communicator each, apart from any that a host program uses.
	collectives, mail uintptr
	// finish finalises MPI on the thread that initialised it. It is nil if the host program did that.
	finish func() error
	// request, words and merged serve every collective, to keep allocation off the path of an iteration.
	request, words, merged buffer
}

// Open loads the first of the libraries that it can and joins MPI_COMM_WORLD. It blocks until all ranks do so.
func Open(libraries []string) (*World, error) {
	defer saveSignalHandlers()()
	forgoMemoryHooks()
	loaded, err := dl.Open(libraries...)
	if err != nil {
		return nil, err
	}
	l, err := bind(loaded)
	if err != nil {
		return nil, err
	}
	w := &World{Library: loaded.Name, library: l}
	if err := w.start(); err != nil {
		return nil, err
	}
	if err := w.connect(); err != nil {
		return nil, err
	}
	w.request, w.words, w.merged = newBuffer(handleBytes), newBuffer(wordsBytes), newBuffer(wordsBytes)
	return w, nil
}

// forgoMemoryHooks keeps UCX, Open MPI and libfabric from rewriting libc's mmap and its kin as they start.
// That kills any thread that is inside one, as Go's may be. The hooks serve caches that only large messages need.
func forgoMemoryHooks() {
	dl.SetDefault("UCX_MEM_EVENTS", "no")
	dl.SetDefault("OMPI_MCA_memory", "^patcher")
	dl.SetDefault("FI_MR_CACHE_MONITOR", "disabled")
}

func (w *World) start() error {
	running, err := w.ask(w.initialized)
	if err == nil && running == 0 {
		err = w.initialize()
	}
	if err != nil {
		return err
	}
	level, err := w.ask(w.queryThread)
	if err == nil && level < threadSerialized {
		return errors.New("MPI was started without MPI_THREAD_SERIALIZED")
	}
	return err
}

// initialize keeps a thread until Close, because the one that initialises MPI must finalise it.
func (w *World) initialize() error {
	results, closed := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_, err := w.ask(w.initThread, 0, 0, threadSerialized)
		if results <- err; err == nil {
			<-closed
			results <- w.call(w.finalize)
		}
	}()
	w.finish = func() error {
		close(closed)
		return <-results
	}
	return <-results
}

func (w *World) connect() (err error) {
	for _, communicator := range []*uintptr{&w.collectives, &w.mail} {
		if *communicator, err = w.ask(w.commDup, w.commWorld); err != nil {
			return err
		}
		if err := w.call(w.commSetErrhandler, *communicator, w.errorsReturn); err != nil {
			return err
		}
	}
	rank, rankErr := w.ask(w.commRank, w.collectives)
	size, sizeErr := w.ask(w.commSize, w.collectives)
	w.Rank, w.Size = int(rank), int(size)
	return errors.Join(rankErr, sizeErr)
}

// Close finalises MPI if Open initialised it. It blocks until all ranks do so, and no request may be unfinished.
func (w *World) Close() error {
	free(w.request, w.words, w.merged)
	if w.finish == nil {
		return nil
	}
	defer saveSignalHandlers()()
	return w.finish()
}

// Abort ends every process of the job. It takes no lock, since a stuck call may be the reason for it.
func (w *World) Abort(status int) { w.abort.symbol.Call(w.commWorld, uintptr(status)) }

func free(buffers ...buffer) {
	for _, b := range buffers {
		b.free()
	}
}
