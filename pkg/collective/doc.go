// Package collective keeps the ranks of a job in lockstep, so that whatever happens to one of them, none waits forever.
//
// [Run] joins the ranks: one alone, many in one process, or processes connected by sockets or MPI. Inside it, work that
// can fail on one rank is a closure given to [Group.Step], [Gather] or [Broadcast]. Each of these ends with an exchange
// of outcomes that the caller cannot skip, and returns the same [*Error] on every rank. Tell its kinds apart like this:
//
//	errors.Is(err, context.Canceled)       a rank was interrupted; errors.As finds the Interrupt, if it had a signal
//	errors.Is(err, ErrLost)                a rank died, fell silent or never joined
//	errors.Is(err, errors.ErrUnsupported)  the work cannot be done here
//
// A failed or interrupted step leaves the group usable: clean up under [context.WithoutCancel].
// A lost rank, or ranks out of step, end it; see [Group.Err].
package collective
