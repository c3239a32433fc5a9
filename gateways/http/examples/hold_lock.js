// Holds a lock through Pawl's HTTP gateways while it does some steps of work. Needs Node 18.
//
//   PAWL_HTTP_TOKEN=$(cat token) node hold_lock.js /jobs/report 50 http://127.0.0.1:8080 ...

const { setTimeout: sleep } = require("node:timers/promises");

const [path, steps, ...gateways] = process.argv.slice(2);
let current = 0;
let session;
let leaseEnds;

// One clock stops during a suspend and the other can be set back, so keep both.
const now = () => [performance.now(), Date.now()];
const inDoubt = () => now().some((time, clock) => time >= leaseEnds[clock]);

function moveOnFrom(place) {
  if (current === place) current = (place + 1) % gateways.length;
}

// Asks each gateway in turn until one answers. Every request here is safe to repeat.
async function call(method, target, body, seconds) {
  const headers = { Authorization: `Bearer ${process.env.PAWL_HTTP_TOKEN}` };
  if (target.startsWith("/v1/locks/")) {
    headers["Pawl-Session"] = session;
    // A late copy of an acquire must not take the lock again. Use a new key for each.
    headers["Idempotency-Key"] = `${method}-1`;
  }
  for (let tries = 0; tries < gateways.length; tries++) {
    const place = current;
    const signal = AbortSignal.timeout(seconds * 1000);
    try {
      const response = await fetch(gateways[place] + target, { method, headers, body, signal });
      const fields = await response.json();
      if (response.status < 500) return { ...fields, status: response.status };
    } catch (error) {
      if (error.cause && error.cause.code === "UND_ERR_HEADERS_TIMEOUT") break;
      // The next gateway may do better.
    }
    moveOnFrom(place);
  }
  return { status: 0, message: "no gateway answered" };
}

// Makes or renews the session. The cell counts from when the request arrives, so count from before
// it leaves, less 2% for clock drift.
async function lease(method, target, body) {
  const sent = now();
  const answer = await call(method, target, body, 2);
  if (answer.status === 200) leaseEnds = sent.map((time) => time + answer.lease_ms * 0.98);
  if (answer.status === 410) leaseEnds = sent;
  return answer;
}

async function keepRenewing() {
  while ((await lease("PUT", `/v1/sessions/${session}`)).status !== 410) await sleep(2000);
}

// Gives no answer if we move to another gateway meanwhile, since the first may be frozen. It leaves
// the request open, because hanging up would give up our place in the queue. fetch hangs up after
// five minutes of silence, so a longer wait needs a second request before the first one ends.
async function awaitLock(lock) {
  const place = current;
  const asking = call("POST", `${lock}?wait=1h`, null, 7200);
  for (let seconds = 0; current === place && seconds < 240; seconds++) {
    const answer = await Promise.race([asking, sleep(1000)]);
    if (answer) return answer;
  }
  return { status: 0 };
}

function granted(answer) {
  if (answer.status !== 200) throw new Error(answer.message);
  return answer;
}

async function main() {
  if (gateways.length === 0) throw new Error("usage: hold_lock.js LOCK STEPS GATEWAY...");
  const lock = `/v1/locks${path}`;
  session = granted(await lease("POST", "/v1/sessions", '{"lease": "12s"}')).session;
  keepRenewing();

  let grant;
  while ([0, 409].includes((grant = await awaitLock(lock)).status)) await sleep(1000);
  const { token } = granted(grant);

  for (let step = 1; step <= Number(steps); step++) {
    if (inDoubt()) throw new Error("stopped: the lock is in doubt");
    // Your work goes here. Pass the token on, so that a late step can be refused.
    console.log(`token ${token} step ${step}`);
    await sleep(100);
  }

  // If these fail, the lock is freed after the lease ends.
  await call("DELETE", `${lock}?token=${token}`, null, 2);
  await call("DELETE", `/v1/sessions/${session}`, null, 2);
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error.message);
    process.exit(1);
  }
);
