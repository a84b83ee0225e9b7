package mpi

import (
	"bufio"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// initialSocketInode detects reuse of the descriptor number after MPI has closed the PMI connection.
var _, initialSocketInode = findInheritedSocket()

// findInheritedSocket returns the descriptor and inode of the socket in PMI_FD, or zeros.
func findInheritedSocket() (fd int, inode uint64) {
	var info unix.Stat_t
	fd, err := strconv.Atoi(os.Getenv("PMI_FD"))
	if err != nil || unix.Fstat(fd, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return 0, 0
	}
	return fd, info.Ino
}

// findPMISocket returns the descriptor of the PMI connection to the launcher. If PMI_PORT is set instead of PMI_FD, it
// searches for the socket that MPI has connected to that port on this host.
func findPMISocket() (fd int, found bool) {
	if fd, inode := findInheritedSocket(); inode != 0 {
		return fd, inode == initialSocketInode
	}
	_, port, hasPort := strings.Cut(os.Getenv("PMI_PORT"), ":")
	if !hasPort {
		return 0, false
	}
	descriptors, _ := os.ReadDir("/proc/self/fd")
	for _, descriptor := range descriptors {
		fd, _ := strconv.Atoi(descriptor.Name())
		local, peer := getAddress(unix.Getsockname, fd), getAddress(unix.Getpeername, fd)
		if peer.IsValid() && fmt.Sprint(peer.Port()) == port &&
			(peer.Addr().IsLoopback() || peer.Addr() == local.Addr()) {
			return fd, true
		}
	}
	return 0, false
}

// getAddress returns an invalid address unless fd is an IP socket.
func getAddress(query func(fd int) (unix.Sockaddr, error), fd int) netip.AddrPort {
	switch address, _ := query(fd); address := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(address.Addr).Unmap(), uint16(address.Port))
	default:
		return netip.AddrPort{}
	}
}

// HasPMI reports whether the process has a connection to MPICH's or Slurm's launcher.
func HasPMI() bool {
	_, found := findPMISocket()
	return found
}

// OpenPMI returns a duplicate of the PMI descriptor, or the null device if there is no connection.
func OpenPMI() (*os.File, error) {
	fd, found := findPMISocket()
	if !found {
		return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), "PMI"), err
}

// finalizeRacePattern matches MPICH before 4.2 with UCX, whose MPI_Finalize stops UCX progress once the rank's peers
// have acknowledged it. A peer that sent its acknowledgment from an earlier MPI call then deadlocks.
var finalizeRacePattern = regexp.MustCompile(`(?s)^MPICH Version:\s*(3\.|4\.[01]\b).*ch4:ucx`)

// runPMIBarrier delays MPI_Finalize until all ranks have returned from their other MPI calls, if library matches
// finalizeRacePattern. It uses the launcher's barrier through PMI-1, MPICH's default protocol.
func runPMIBarrier(library string) error {
	if !finalizeRacePattern.MatchString(library) || strings.Contains(library, "--with-pmi") || !HasPMI() {
		return nil
	}
	launcher, err := OpenPMI()
	if err != nil {
		return err
	}
	defer launcher.Close()
	if _, err = launcher.WriteString("cmd=barrier_in\n"); err == nil {
		_, err = bufio.NewReader(launcher).ReadString('\n')
	}
	if err != nil {
		return fmt.Errorf("the launcher has gone before the end of MPI: %w", err)
	}
	return nil
}
