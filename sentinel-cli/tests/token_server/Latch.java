import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.retry.RetryForever;

/** Stands for election, says when it leads, and resigns at the end of its input. */
class Latch {
    public static void main(String[] args) throws Exception {
        try (var client = CuratorFrameworkFactory.newClient(args[0], new RetryForever(100))) {
            client.start();
            try (var latch = new LeaderLatch(client, "/sentinel/token-server", "curator")) {
                latch.start();
                while (latch.getParticipants().size() < 2) Thread.sleep(20);
                System.out.println("behind " + latch.getLeader().getId());
                latch.await();
                System.out.println("leading");
                System.in.read();
            }
        }
    }
}
