// Holds a lock through Pawl's HTTP gateways while it does some steps of work.
//
//	PAWL_HTTP_TOKEN=$(cat token) go run hold_lock.go /jobs/report 50 http://127.0.0.1:8080 ...
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

type answer struct {
	Status  int    `json:"-"` // Zero if no gateway answered.
	Message string `json:"message"`
	Session string `json:"session"`
	LeaseMs int64  `json:"lease_ms"`
	Token   uint64 `json:"token"`
}

var (
	gateways []string
	current  atomic.Int64 // Counts moves from one gateway to the next.
	session  string
	leaseEnd atomic.Pointer[time.Time]
)

// call asks each gateway in turn until one answers. Every request here is safe to repeat.
func call(method, target, body string, timeout time.Duration) answer {
	for range gateways {
		place := current.Load()
		url := gateways[place%int64(len(gateways))] + target
		request, err := http.NewRequest(method, url, strings.NewReader(body))
		if err != nil {
			log.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer "+os.Getenv("PAWL_HTTP_TOKEN"))
		if strings.HasPrefix(target, "/v1/locks/") {
			request.Header.Set("Pawl-Session", session)
			// A late copy of an acquire must not take the lock again. Use a new key for each.
			request.Header.Set("Idempotency-Key", method+"-1")
		}
		if response, err := (&http.Client{Timeout: timeout}).Do(request); err == nil {
			result := answer{Status: response.StatusCode}
			err = json.NewDecoder(response.Body).Decode(&result)
			response.Body.Close()
			if err == nil && result.Status < 500 {
				return result
			}
		}
		current.CompareAndSwap(place, place+1)
	}
	return answer{Message: "no gateway answered"}
}

// lease makes or renews the session. The cell counts from when the request arrives, so count from
// before it leaves, less 2% for clock drift.
func lease(method, target, body string) answer {
	sent := time.Now()
	result := call(method, target, body, 2*time.Second)
	if result.Status == http.StatusOK || result.Status == http.StatusGone {
		end := sent.Add(time.Duration(result.LeaseMs) * time.Millisecond * 98 / 100)
		leaseEnd.Store(&end)
	}
	return result
}

// The monotonic clock stops during a suspend and the wall clock can be set back, so ask both.
func inDoubt() bool {
	now, end := time.Now(), *leaseEnd.Load()
	return !now.Before(end) || now.UnixNano() >= end.UnixNano()
}

// await returns no answer if we move to another gateway meanwhile, since the first may be frozen.
// It leaves the request open, because hanging up would give up our place in the queue.
func await(lock string) answer {
	place, answers := current.Load(), make(chan answer, 1)
	go func() { answers <- call("POST", lock+"?wait=1h", "", 2*time.Hour) }()
	for current.Load() == place {
		select {
		case result := <-answers:
			return result
		case <-time.After(time.Second):
		}
	}
	return answer{}
}

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: hold_lock LOCK STEPS GATEWAY...")
	}
	lock := "/v1/locks" + os.Args[1]
	steps, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	gateways = os.Args[3:]

	opened := lease("POST", "/v1/sessions", `{"lease": "12s"}`)
	if opened.Status != http.StatusOK {
		log.Fatal(opened.Message)
	}
	session = opened.Session
	go func() {
		for lease("PUT", "/v1/sessions/"+session, "").Status != http.StatusGone {
			time.Sleep(2 * time.Second)
		}
	}()

	var grant answer
	for grant.Status != http.StatusOK {
		grant = await(lock)
		if grant.Status == 0 || grant.Status == http.StatusConflict {
			time.Sleep(time.Second)
		} else if grant.Status != http.StatusOK {
			log.Fatal(grant.Message)
		}
	}

	for step := 1; step <= steps; step++ {
		if inDoubt() {
			log.Fatal("stopped: the lock is in doubt")
		}
		// Your work goes here. Pass the token on, so that a late step can be refused.
		fmt.Printf("token %d step %d\n", grant.Token, step)
		time.Sleep(100 * time.Millisecond)
	}

	// If these fail, the lock is freed after the lease ends.
	call("DELETE", fmt.Sprintf("%s?token=%d", lock, grant.Token), "", 2*time.Second)
	call("DELETE", "/v1/sessions/"+session, "", 2*time.Second)
}
