import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Holds a lock through Pawl's HTTP gateways while it does some steps of work.
 *
 * <p>PAWL_HTTP_TOKEN=$(cat token) java HoldLock.java /jobs/report 50 http://127.0.0.1:8080 ...
 */
public class HoldLock {
  /** The status is zero if no gateway answered. */
  record Answer(int status, String body) {
    /** Java has no JSON parser, and the fields that we need have no escapes. */
    String field(String name) {
      Matcher found = Pattern.compile("\"" + name + "\":\\s*\"?([^\",}]+)").matcher(body);
      if (status != 200 || !found.find()) {
        throw new IllegalStateException(body);
      }
      return found.group(1);
    }
  }

  /** One clock stops during a suspend and the other can be set back, so keep both. */
  record Moment(long nanos, long wallMillis) {
    static Moment now() {
      return new Moment(System.nanoTime(), System.currentTimeMillis());
    }

    Moment plus(long millis) {
      return new Moment(nanos + millis * 1_000_000, wallMillis + millis);
    }

    boolean hasCome() {
      return System.nanoTime() - nanos >= 0 || System.currentTimeMillis() >= wallMillis;
    }
  }

  static final HttpClient http =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  static final AtomicInteger current = new AtomicInteger();
  static List<String> gateways;
  static String session;
  static volatile Moment leaseEnd;

  /** Asks each gateway in turn until one answers. Every request here is safe to repeat. */
  static Answer call(String method, String target, String body, int seconds)
      throws InterruptedException {
    for (int tries = 0; tries < gateways.size(); tries++) {
      int place = current.get();
      HttpRequest.Builder request =
          HttpRequest.newBuilder(URI.create(gateways.get(place) + target))
              .method(method, HttpRequest.BodyPublishers.ofString(body))
              .header("Authorization", "Bearer " + System.getenv("PAWL_HTTP_TOKEN"))
              .timeout(Duration.ofSeconds(seconds));
      if (target.startsWith("/v1/locks/")) {
        // A late copy of an acquire must not take the lock again. Use a new key for each.
        request.header("Pawl-Session", session).header("Idempotency-Key", method + "-1");
      }
      try {
        var response = http.send(request.build(), HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() < 500) {
          return new Answer(response.statusCode(), response.body());
        }
      } catch (IOException error) {
        // The next gateway may do better.
      }
      current.compareAndSet(place, (place + 1) % gateways.size());
    }
    return new Answer(0, "no gateway answered");
  }

  /**
   * Makes or renews the session. The cell counts from when the request arrives, so count from
   * before it leaves, less 2% for clock drift.
   */
  static Answer lease(String method, String target, String body) throws InterruptedException {
    Moment sent = Moment.now();
    Answer answer = call(method, target, body, 2);
    if (answer.status == 200) {
      leaseEnd = sent.plus(Long.parseLong(answer.field("lease_ms")) * 98 / 100);
    } else if (answer.status == 410) {
      leaseEnd = sent;
    }
    return answer;
  }

  static void keepRenewing() {
    try {
      while (lease("PUT", "/v1/sessions/" + session, "").status != 410) {
        Thread.sleep(2000);
      }
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /**
   * Returns no answer if we move to another gateway meanwhile, since the first may be frozen. It
   * leaves the request open, because hanging up would give up our place in the queue.
   */
  static Answer await(String lock) throws InterruptedException, ExecutionException {
    int place = current.get();
    FutureTask<Answer> asking = new FutureTask<>(() -> call("POST", lock + "?wait=1h", "", 7200));
    Thread asker = inBackground(asking);
    while (asker.isAlive() && current.get() == place) {
      asker.join(1000);
    }
    return asking.isDone() ? asking.get() : new Answer(0, "");
  }

  static Thread inBackground(Runnable task) {
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  /** Takes LOCK STEPS GATEWAY... as its arguments. */
  public static void main(String[] arguments) throws InterruptedException, ExecutionException {
    if (arguments.length < 3) {
      throw new IllegalArgumentException("usage: HoldLock LOCK STEPS GATEWAY...");
    }
    final String lock = "/v1/locks" + arguments[0];
    final int steps = Integer.parseInt(arguments[1]);
    gateways = List.of(arguments).subList(2, arguments.length);

    session = lease("POST", "/v1/sessions", "{\"lease\": \"12s\"}").field("session");
    inBackground(HoldLock::keepRenewing);

    Answer grant;
    while ((grant = await(lock)).status == 0 || grant.status == 409) {
      Thread.sleep(1000);
    }
    String token = grant.field("token");

    for (int step = 1; step <= steps; step++) {
      if (leaseEnd.hasCome()) {
        throw new IllegalStateException("stopped: the lock is in doubt");
      }
      // Your work goes here. Pass the token on, so that a late step can be refused.
      System.out.print("token " + token + " step " + step + "\n");
      Thread.sleep(100);
    }

    // If these fail, the lock is freed after the lease ends.
    call("DELETE", lock + "?token=" + token, "", 2);
    call("DELETE", "/v1/sessions/" + session, "", 2);
  }
}
