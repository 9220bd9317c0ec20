package main

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"strings"
	"time"
)

// Without an MPI library a rank cannot ask where rank 0 is, so it tries each pod of the job.
const (
	port     = "29777"
	patience = 2 * time.Minute
)

// message names its run, because several may go on side by side.
type message struct {
	Run  string
	Part part
}

func thisRun() string { return os.Getenv("PMIX_NAMESPACE") }

// gather adds the other ranks' parts to rank 0's.
func gather(total part, ranks int) (part, error) {
	listener, err := net.Listen("tcp", ":"+port)
	if err != nil {
		return total, err
	}
	defer time.AfterFunc(patience, func() { _ = listener.Close() }).Stop()
	for heard := 1; heard < ranks; {
		conn, err := listener.Accept()
		if err != nil {
			return total, err
		}
		var m message
		if json.NewDecoder(conn).Decode(&m) == nil && m.Run == thisRun() && json.NewEncoder(conn).Encode(true) == nil {
			total = part{Bus: min(total.Bus, m.Part.Bus), Wrong: total.Wrong + m.Part.Wrong}
			heard++
		}
		_ = conn.Close()
	}
	return total, nil
}

// send gives this rank's part to rank 0.
func send(own part) error {
	peers, err := os.ReadFile(os.Getenv("PEER_NODES_FILE"))
	if err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < patience; time.Sleep(100 * time.Millisecond) {
		for host := range strings.FieldsSeq(string(peers)) {
			if accepted(host, message{thisRun(), own}) {
				return nil
			}
		}
	}
	return errors.New("rank 0 did not answer")
}

func accepted(host string, m message) (ok bool) {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(host, port), 5*time.Second)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	return json.NewEncoder(conn).Encode(m) == nil && json.NewDecoder(conn).Decode(&ok) == nil && ok
}
