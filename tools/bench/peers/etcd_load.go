// etcd load generator. peers.py describes the arguments and the output.
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand"
	"os"
	"runtime/debug"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/clientv3"
	"go.etcd.io/etcd/clientv3/concurrency"
	"go.etcd.io/etcd/pkg/transport"
	"google.golang.org/grpc"
)

const (
	nodeStride     = 1000003 // A prime, as in pawl-bench.
	putsPerTxn     = 128
	valueSize      = 256
	sessionSeconds = 12
	failoverWrites = 500
	attemptTimeout = 100 * time.Millisecond
)

var (
	ctx                 = context.Background()
	value               string
	nodes               []string
	measuring, stopping atomic.Bool
	workers             sync.WaitGroup
	samples             []time.Duration
	samplesLock         sync.Mutex
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// dial uses TLS when the current directory holds the cluster's certificate.
func dial(hosts ...string) *clientv3.Client {
	config := clientv3.Config{Endpoints: hosts, DialTimeout: 20 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithBlock(), grpc.WithNoProxy()}}
	if _, err := os.Stat("cert.pem"); err == nil {
		config.TLS = must(transport.TLSInfo{CertFile: "cert.pem", KeyFile: "key.pem", TrustedCAFile: "cert.pem"}.ClientConfig())
	}
	return must(clientv3.New(config))
}

// loop repeats op in a goroutine of its own until the run stops.
func loop(op func()) {
	workers.Add(1)
	go func() {
		defer workers.Done()
		var mine []time.Duration
		for !stopping.Load() {
			t := time.Now()
			op()
			if measuring.Load() {
				mine = append(mine, time.Since(t))
			}
		}
		samplesLock.Lock()
		samples = append(samples, mine...)
		samplesLock.Unlock()
	}()
}

// failover writes serially, with retry, until failoverWrites are acknowledged after "start".
func failover(c *clientv3.Client, warmup, limit time.Duration) {
	for end := time.Now().Add(warmup); time.Now().Before(end); {
		must(c.Put(ctx, nodes[0], value))
	}
	last, end, gap := time.Now(), time.Now().Add(limit), time.Duration(0)
	fmt.Println("start")
	for acked := 0; acked < failoverWrites; {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		_, err := c.Put(attempt, nodes[0], value)
		cancel()
		t := time.Now()
		if t.After(end) {
			log.Fatal("no recovery in ", limit)
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if t.Sub(last) > gap {
			gap = t.Sub(last)
		}
		last = t
		acked++
	}
	fmt.Printf("end\n{\"gap_ms\":%d}\n", gap.Milliseconds())
}

func main() {
	if len(os.Args) != 8 {
		log.Fatal("usage: etcd_load MODE HOST:PORT,... SESSIONS DEPTH WARMUP SECONDS NODES")
	}
	mode, hosts := os.Args[1], strings.Split(os.Args[2], ",")
	n, depth := must(strconv.Atoi(os.Args[3])), must(strconv.Atoi(os.Args[4]))
	warmup, length := must(time.ParseDuration(os.Args[5]+"s")), must(time.ParseDuration(os.Args[6]+"s"))
	debug.SetGCPercent(400)
	random := make([]byte, valueSize)
	rand.Read(random)
	value = string(random)
	nodes = make([]string, must(strconv.Atoi(os.Args[7])))
	for i := range nodes {
		nodes[i] = fmt.Sprintf("/n%04d", i)
	}
	if mode == "failover" {
		failover(dial(hosts...), warmup, length)
		return
	}

	clients := make([]*clientv3.Client, n)
	var sessions []*concurrency.Session
	for i := range clients {
		clients[i] = dial(hosts[i%len(hosts)])
		if mode == "lock" || mode == "handoff" || mode == "hold" {
			sessions = append(sessions, must(concurrency.NewSession(clients[i], concurrency.WithTTL(sessionSeconds))))
		}
	}

	switch mode {
	case "create":
		var puts []clientv3.Op
		for i, node := range nodes {
			puts = append(puts, clientv3.OpPut(node, value))
			if len(puts) == putsPerTxn || i == len(nodes)-1 {
				must(clients[0].Txn(ctx).Then(puts...).Commit())
				puts = nil
			}
		}
	case "write", "read":
		for i := 0; i < n*depth; i++ {
			c, next := clients[i/depth], i*len(nodes)/(n*depth)
			loop(func() {
				node := nodes[next]
				next = (next + nodeStride) % len(nodes)
				if mode == "write" {
					must(c.Put(ctx, node, value))
				} else if kvs := must(c.Get(ctx, node)).Kvs; len(kvs) != 1 || len(kvs[0].Value) != valueSize {
					log.Fatal("wrong value at ", node)
				}
			})
		}
	case "lock", "handoff":
		for i, s := range sessions {
			name := "/handoff"
			if mode == "lock" {
				name = fmt.Sprint("/lock", i)
			}
			m := concurrency.NewMutex(s, name)
			loop(func() {
				check(m.Lock(ctx))
				check(m.Unlock(ctx))
			})
		}
	case "hold":
	default:
		log.Fatal("unknown mode ", mode)
	}

	time.Sleep(warmup)
	fmt.Println("start")
	began := time.Now()
	measuring.Store(true)
	time.Sleep(length)
	measuring.Store(false)
	length = time.Since(began)
	fmt.Println("end")
	stopping.Store(true)
	workers.Wait()
	for i, s := range sessions {
		select {
		case <-s.Done():
			log.Fatalf("session %d is lost", i)
		default:
		}
		if mode != "hold" { // closing thousands is slow; they expire instead
			check(s.Close())
		}
	}
	sort.Slice(samples, func(i, j int) bool { return samples[i] < samples[j] })
	ms := func(percent int) float64 {
		if len(samples) == 0 {
			return 0
		}
		return samples[len(samples)*percent/100].Seconds() * 1e3
	}
	fmt.Printf("{\"ops_per_s\":%.0f,\"p50_ms\":%.4g,\"p99_ms\":%.4g}\n", float64(len(samples))/length.Seconds(), ms(50), ms(99))
}
