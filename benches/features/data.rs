//! Graphs with random edges and texts of uneven length.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::*;

pub fn word(rng: &mut Rng) -> String {
    (0..rng.usize(3..40)).map(|_| rng.alphabetic()).collect()
}

pub fn vertex(rng: &mut Rng) -> Value {
    let properties =
        json!({ "name": word(rng), "score": rng.f64(), "tags": [rng.u8(..), rng.u8(..)] });
    json!({ "label": format!("kind{}", rng.u8(0..20)), "properties": properties })
}

/// An import file, of which a fifth are vertices.
pub fn file(elements: usize) -> String {
    let (mut rng, mut file, vertices) =
        (Rng::with_seed(elements as u64), String::new(), elements / 5);
    for id in 0..vertices {
        let mut line = vertex(&mut rng);
        (line["type"], line["id"]) = (json!("vertex"), json!(id));
        writeln!(file, "{line}").unwrap();
    }
    for _ in vertices..elements {
        let (source, target, kind) = (rng.usize(..vertices), rng.usize(..vertices), rng.u8(0..5));
        let fields =
            format!(r#""edgePropertyId":"type{kind}","source":{source},"target":{target}"#);
        writeln!(file, r#"{{"type":"edge",{fields},"properties":{{"weight":{}}}}}"#, rng.u16(..))
            .unwrap();
    }
    file
}
