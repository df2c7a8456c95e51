//! A host with its own graph and its own routes, which gets a change feed in a few lines.
//!
//! ```sh
//! cargo run --example host
//! curl -N localhost:8081/changefeed
//! curl -d Ada localhost:8081/people
//! ```

use std::sync::Mutex;

use actix_web::{App, HttpResponse, HttpServer, web};
use graphfeed::actors::graph::{Change, ElementId, GraphFeed};
use graphfeed::actors::{Closing, Options};

struct Host {
    people: Mutex<Vec<String>>,
    feed: GraphFeed,
}

/// It publishes under the graph's lock, so that the events are in commit order.
async fn add_person(host: web::Data<Host>, name: String) -> HttpResponse {
    let mut people = host.people.lock().unwrap();
    let id = ElementId(people.len() as i32);
    people.push(name);
    let cursor = host.feed.publish([Change::VertexCreated { id, label: Some("person".into()) }]);
    HttpResponse::Created().insert_header(("Feed-Cursor", cursor.to_string())).json(id)
}

/// The cursor is taken under the same lock, so streaming from it misses nothing.
async fn list_people(host: web::Data<Host>) -> HttpResponse {
    let people = host.people.lock().unwrap();
    HttpResponse::Ok().insert_header(("Feed-Cursor", host.feed.head().to_string())).json(&*people)
}

#[actix_web::main]
async fn main() -> std::io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8081".into());
    let feed = GraphFeed::start(Options::default());
    let host = web::Data::new(Host { people: Mutex::default(), feed: feed.clone() });

    let server = HttpServer::new(move || {
        let feed = host.feed.clone();
        App::new()
            .app_data(host.clone())
            .route("/people", web::post().to(add_person))
            .route("/people", web::get().to(list_people))
            // This is also where a host picks the tenant's feed, or refuses the request.
            .service(graphfeed::feed_routes(move |_request| Ok(feed.clone())))
    })
    .tcp_nodelay(true)
    .h1_allow_half_closed(false)
    .h1_write_buffer_size(graphfeed::WRITE_BUFFER_BYTES)
    .on_connect(graphfeed::tune_connection)
    .shutdown_signal(async move {
        let _ = tokio::signal::ctrl_c().await;
        feed.close(Closing::SHUTTING_DOWN);
    })
    .bind(&address)?;
    println!("listening on http://{address}");
    server.run().await
}
