// Package nic lists a host's NICs and moves memory between two of them, by RDMA or over TCP.
package nic
