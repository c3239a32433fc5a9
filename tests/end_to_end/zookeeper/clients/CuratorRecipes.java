import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.TreeCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooKeeper;

/**
 * Uses Curator's recipes, and checks what they do. The arguments are a server's address, an address
 * where nothing listens, and a node to work under.
 */
public class CuratorRecipes {
  private static final TimeUnit MS = TimeUnit.MILLISECONDS;
  private static final int PATIENCE_MS = 30000;
  private static final int BRIEFLY_MS = 200;

  private static String server;
  private static String nowhere;
  private static String top;
  private static CuratorFramework ann;
  private static CuratorFramework bob;

  private interface Job {
    void run(CuratorFramework client) throws Exception;
  }

  private static void require(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError("it is not true that " + what);
    }
  }

  private static void await(Callable<Boolean> condition, String what) throws Exception {
    long deadline = System.nanoTime() + MS.toNanos(PATIENCE_MS);
    while (!condition.call()) {
      require(System.nanoTime() < deadline, what);
      Thread.sleep(10);
    }
  }

  private static CuratorFramework connect() throws Exception {
    var client = CuratorFrameworkFactory.newClient(server, new RetryForever(50));
    client.start();
    require(client.blockUntilConnected(PATIENCE_MS, MS), "the client connects");
    return client.usingNamespace(top.substring(1));
  }

  private static ZooKeeper handle(CuratorFramework client) throws Exception {
    return client.getZookeeperClient().getZooKeeper();
  }

  private static void bothAtOnce(Job job) throws Exception {
    var threads = Executors.newCachedThreadPool();
    List<Callable<Object>> jobs = new ArrayList<>();
    for (var client : List.of(ann, bob)) {
      jobs.add(() -> {
        job.run(client);
        return null;
      });
    }
    for (var outcome : threads.invokeAll(jobs, PATIENCE_MS, MS)) {
      outcome.get();
    }
    threads.shutdown();
  }

  private static void mutex() throws Exception {
    var holders = new AtomicInteger();
    bothAtOnce(client -> {
      var lock = new InterProcessMutex(client, "/mutex");
      for (int turn = 0; turn < 25; turn++) {
        lock.acquire();
        require(holders.incrementAndGet() == 1, "the holder is alone");
        client.checkExists().forPath("/mutex");
        holders.decrementAndGet();
        lock.release();
      }
    });
  }

  private static void readWriteLock() throws Exception {
    var anns = new InterProcessReadWriteLock(ann, "/rw");
    var bobs = new InterProcessReadWriteLock(bob, "/rw");
    anns.readLock().acquire();
    require(bobs.readLock().acquire(PATIENCE_MS, MS), "readers share");
    bobs.readLock().release();
    require(!bobs.writeLock().acquire(BRIEFLY_MS, MS), "a reader keeps a writer out");
    anns.readLock().release();
    require(bobs.writeLock().acquire(PATIENCE_MS, MS), "the writer follows");
  }

  private static void semaphore() throws Exception {
    var anns = new InterProcessSemaphoreV2(ann, "/semaphore", 2);
    var bobs = new InterProcessSemaphoreV2(bob, "/semaphore", 2);
    var leases = anns.acquire(2);
    require(bobs.acquire(BRIEFLY_MS, MS) == null, "there is no third lease");
    anns.returnAll(leases);
    require(bobs.acquire(2, PATIENCE_MS, MS) != null, "returned leases pass on");
  }

  private static void latch() throws Exception {
    var leaving = connect();
    var leader = new LeaderLatch(leaving, "/latch");
    leader.start();
    require(leader.await(PATIENCE_MS, MS), "the first candidate leads");
    try (var standby = new LeaderLatch(bob, "/latch")) {
      standby.start();
      require(!standby.await(BRIEFLY_MS, MS), "the second waits");
      handle(leaving).close();
      require(standby.await(PATIENCE_MS, MS), "the second leads once the first has gone");
    }
  }

  private static void barrierAndCounter() throws Exception {
    var retry = new RetryForever(1);
    bothAtOnce(client -> {
      var barrier = new DistributedDoubleBarrier(client, "/barrier", 2);
      var counter = new DistributedAtomicLong(client, "/counter", retry);
      barrier.enter();
      for (int turn = 0; turn < 20; turn++) {
        require(counter.increment().succeeded(), "an increment succeeds in the end");
      }
      barrier.leave();
      require(counter.get().postValue() == 40, "every increment has counted");
    });
  }

  private static void queue() throws Exception {
    for (byte item = 0; item < 12; item++) {
      new SimpleDistributedQueue(ann, "/queue").offer(new byte[] {item});
    }
    for (byte item = 0; item < 12; item++) {
      require(new SimpleDistributedQueue(bob, "/queue").take()[0] == item, "items keep order");
    }
  }

  private static void transaction() throws Exception {
    var operation = ann.transactionOp();
    var results = ann.transaction().forOperations(
        operation.create().forPath("/both"),
        operation.setData().withVersion(0).forPath("/both", new byte[3]),
        operation.check().withVersion(1).forPath("/both"));
    require(results.get(1).getResultStat().getDataLength() == 3, "a write gives its stat");
  }

  private static void persistentNode() throws Exception {
    try (var node = new PersistentNode(ann, CreateMode.EPHEMERAL, false, "/member", new byte[0])) {
      node.start();
      require(node.waitForInitialCreate(PATIENCE_MS, MS), "the node is made");
      bob.delete().forPath("/member");
      await(() -> bob.checkExists().forPath("/member") != null, "the node comes back");
    }
  }

  private static String text(ChildData node) {
    return node == null ? "" : new String(node.getData());
  }

  private static void awaitCaches(TreeCache old, CuratorCache modern, String... contents)
      throws Exception {
    for (int number = 0; number < contents.length; number++) {
      String path = "/cached/" + number;
      String wanted = contents[number];
      await(() -> text(old.getCurrentData(path)).equals(wanted), "TreeCache has " + path);
      await(() -> text(modern.get(path).orElse(null)).equals(wanted), "CuratorCache has " + path);
    }
  }

  /**
   * TreeCache has one-shot watches, and CuratorCache a recursive one. Each has its own client,
   * since ZooKeeper 3.8.0 loses events if one client has both kinds on a path.
   */
  private static void cachesAcrossReconnect() throws Exception {
    ann.create().creatingParentsIfNeeded().forPath("/cached/0", "a".getBytes());
    var cy = connect();
    try (var old = new TreeCache(bob, "/cached"); var modern = CuratorCache.build(cy, "/cached")) {
      old.start();
      modern.start();
      ann.create().forPath("/cached/1", "b".getBytes());
      awaitCaches(old, modern, "a", "b");

      final long session = handle(bob).getSessionId();
      for (var client : List.of(bob, cy)) {
        handle(client).updateServerList(nowhere);
        // Without a request, the client finds its socket closed only at its next ping.
        handle(client).sync("/", (status, path, context) -> { }, null);
        await(() -> !client.getZookeeperClient().isConnected(), "the client is cut off");
      }
      ann.setData().forPath("/cached/0", "c".getBytes());
      ann.delete().forPath("/cached/1");
      ann.create().forPath("/cached/2", "d".getBytes());
      handle(bob).updateServerList(server);
      handle(cy).updateServerList(server);
      awaitCaches(old, modern, "c", "", "d");

      ann.setData().forPath("/cached/2", "e".getBytes());
      awaitCaches(old, modern, "c", "", "e");
      require(handle(bob).getSessionId() == session, "the session has lasted");
    }
  }

  private static void containers() throws Exception {
    await(() -> ann.checkExists().forPath("/mutex") == null, "an unused lock's node goes");
  }

  /** Exits 1 at the first recipe that fails. */
  public static void main(String[] arguments) {
    server = arguments[0];
    nowhere = arguments[1];
    top = arguments[2];
    try {
      ann = connect();
      bob = connect();
      mutex();
      readWriteLock();
      semaphore();
      latch();
      barrierAndCounter();
      queue();
      transaction();
      persistentNode();
      cachesAcrossReconnect();
      containers();
    } catch (Exception | AssertionError failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.out.println("every recipe worked");
    System.exit(0);
  }
}
