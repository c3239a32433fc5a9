// Three sessions of the Go client take turns at its lock, and each turn adds one to the version of
// a node. One session's connection is cut under a watch. The arguments are a server's address and
// that node. It prints what the watch reports, and the last version.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"sync"
	"time"

	"github.com/samuel/go-zookeeper/zk"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func connect(dial zk.Dialer) *zk.Conn {
	session, _, err := zk.Connect([]string{os.Args[1]}, 30*time.Second, zk.WithDialer(dial))
	check(err)
	return session
}

func takeTurns(node string, done *sync.WaitGroup) {
	defer done.Done()
	session := connect(net.DialTimeout)
	defer session.Close()
	for turn := 0; turn < 20; turn++ {
		lock := zk.NewLock(session, node+"/lock", zk.WorldACL(zk.PermAll))
		check(lock.Lock())
		_, stat, err := session.Get(node)
		check(err)
		// A second holder would make this miss its version.
		must(session.Multi(&zk.SetDataRequest{Path: node, Version: stat.Version}))
		check(lock.Unlock())
	}
}

func main() {
	node := os.Args[2]

	// The watcher dials only when it is let, so the writes all happen while it is away.
	permits, sockets := make(chan bool, 1), make(chan net.Conn, 2)
	permits <- true
	watcher := connect(func(network, address string, timeout time.Duration) (net.Conn, error) {
		<-permits
		socket := must(net.DialTimeout(network, address, timeout))
		sockets <- socket
		return socket, nil
	})
	_, _, events, err := watcher.GetW(node)
	check(err)
	check((<-sockets).Close())

	var done sync.WaitGroup
	for sessions := 0; sessions < 3; sessions++ {
		done.Add(1)
		go takeTurns(node, &done)
	}
	done.Wait()

	permits <- true
	event := <-events
	_, stat, err := watcher.Get(node)
	check(err)
	fmt.Println(event.Type, stat.Version)
}
