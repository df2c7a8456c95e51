import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Sends PUTs to a URL with the default client, and prints the status of each. */
public final class Writes {
    private Writes() {}

    public static void main(String[] arguments) throws Exception {
        HttpClient client = HttpClient.newHttpClient();
        HttpRequest request = HttpRequest.newBuilder(URI.create(arguments[0]))
                .PUT(HttpRequest.BodyPublishers.ofString("{}"))
                .build();
        for (int left = Integer.parseInt(arguments[1]); left > 0; left--) {
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).statusCode());
        }
    }
}
