//! Large request bodies that take almost no time to make.

/// The most that a request's body may hold.
pub const LIMIT: usize = 32 << 20;

/// A JSON array that holds the items this many times over.
pub fn array(items: &str, times: usize) -> String {
    format!("[{}{items}]", format!("{items},").repeat(times - 1))
}

/// A property write of exactly this size, whose value differs from round to round.
pub fn value(round: usize, bytes: usize) -> String {
    let start = format!(r#"{{"value":"{round}"#);
    format!(r#"{start}{}"}}"#, "x".repeat(bytes - start.len() - 2))
}

/// One item of a batch of property writes.
pub fn set(id: usize, key: &str, value: usize) -> String {
    format!(r#"{{"graphElementId":{id},"propertyId":"{key}","value":{value}}}"#)
}

/// Two items of such a batch, which make two events however often they are repeated.
pub fn toggle(id: usize, key: &str) -> String {
    format!("{},{}", set(id, key, 0), set(id, key, 1))
}

pub fn audit_events(count: usize, detail_bytes: usize) -> String {
    let details = format!(r#"{{"text":"{}"}}"#, "x".repeat(detail_bytes));
    array(&format!(r#"{{"event_type":"common","details":{details}}}"#), count)
}

/// An import file of vertices that each have a value of this size.
pub fn vertex_lines(count: usize, value_bytes: usize) -> String {
    let properties = format!(r#"{{"p":"{}"}}"#, "x".repeat(value_bytes));
    let line = |id| format!("{{\"type\":\"vertex\",\"id\":{id},\"properties\":{properties}}}\n");
    (0..count).map(line).collect()
}

/// An import file of two vertices, with this many edges from the first to the second.
pub fn hub(edges: usize) -> String {
    let edge = "{\"type\":\"edge\",\"edgePropertyId\":\"e\",\"source\":0,\"target\":1}\n";
    vertex_lines(2, 0) + &edge.repeat(edges)
}
