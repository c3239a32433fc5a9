// usage: WhoAmI ADDRESS CERTIFICATE
// Prints the certificate's subject as Java writes it, and then as the server reports it.
// System properties set up the client's TLS.

import java.io.FileInputStream;
import java.nio.charset.StandardCharsets;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.ClientInfo;

/** Asks a server who this client is. */
public class WhoAmI {
  private static void print(String line) throws Exception {
    System.out.write((line + "\n").getBytes(StandardCharsets.UTF_8));
  }

  /** Exits with an exception if it cannot connect. */
  public static void main(String[] arguments) throws Exception {
    try (FileInputStream file = new FileInputStream(arguments[1])) {
      Object certificate = CertificateFactory.getInstance("X.509").generateCertificate(file);
      print(((X509Certificate) certificate).getSubjectX500Principal().getName());
    }
    try (ZooKeeper client = new ZooKeeper(arguments[0], 30000, event -> {})) {
      client.exists("/", false);
      for (ClientInfo identity : client.whoAmI()) {
        if (identity.getAuthScheme().equals("x509")) {
          print(identity.getUser());
        }
      }
    }
  }
}
