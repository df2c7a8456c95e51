//! A token counts while it is fresh, meant for this server, and signed with a current key.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::{rsa, signature};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};

use crate::access::cookie_of;
use crate::support::*;

pub const SECRET: &str = "a secret of more than thirty-two bytes";

pub fn claims(seconds_left: i64, access: &str, namespaces: &[&str]) -> Value {
    let exp = chrono::Utc::now().timestamp() + seconds_left;
    json!({ "exp": exp, "sub": "dashboard", "iss": "issuer", "aud": "graphfeed", "access": access, "namespaces": namespaces, "profiles": ["*"] })
}

pub fn hs256(claims: Value) -> String {
    jsonwebtoken::encode(
        &Header::default(),
        &claims,
        &EncodingKey::from_secret(SECRET.as_bytes()).unwrap(),
    )
    .unwrap()
}

pub fn bearer(server: &Server, token: &str) -> Api {
    server.header("Authorization", &format!("bearer {token}"))
}

pub struct Signer {
    header: Header,
    key: EncodingKey,
}

impl Signer {
    pub fn new(algorithm: Algorithm, id: &str) -> Self {
        let elliptic = |curve| {
            let pair = signature::EcdsaKeyPair::generate(curve).unwrap();
            EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
        };
        let key = match algorithm {
            Algorithm::ES256 => elliptic(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
            Algorithm::ES384 => elliptic(&signature::ECDSA_P384_SHA384_FIXED_SIGNING),
            Algorithm::EdDSA => {
                let pair = signature::Ed25519KeyPair::generate().unwrap();
                EncodingKey::from_ed_der(pair.to_pkcs8v1().unwrap().as_ref())
            }
            _ => {
                let pkcs8 =
                    rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap();
                // The bare RSA key follows a header of this fixed length.
                EncodingKey::from_rsa_der(&pkcs8.as_ref()[26..])
            }
        };
        let mut header = Header::new(algorithm);
        header.kid = Some(id.into());
        Self { header, key }
    }

    pub fn sign(&self, claims: Value) -> String {
        jsonwebtoken::encode(&self.header, &claims, &self.key).unwrap()
    }

    pub fn public(&self) -> Value {
        let mut jwk = json!(Jwk::from_encoding_key(&self.key, self.header.alg).unwrap());
        jwk["kid"] = json!(self.header.kid);
        jwk
    }
}

/// Serves the keys that are in the returned slot, at the returned URL.
pub fn key_server() -> (String, Arc<Mutex<Value>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, keys) = (
        format!("http://{}/keys", listener.local_addr().unwrap()),
        Arc::new(Mutex::new(json!([]))),
    );
    let served = keys.clone();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            let body = json!({ "keys": *served.lock().unwrap() }).to_string();
            let _ =
                write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
    (url, keys)
}

#[test]
fn a_stream_and_a_session_end_when_their_token_expires() {
    let server = Server::with(&format!("[Security]\nJwtSecret = {SECRET:?}"));
    let (writer, reader) = (
        bearer(&server, &hs256(claims(600, "write", &["*"]))),
        bearer(&server, &hs256(claims(5, "read", &["default"]))),
    );
    let cookie = cookie_of(&reader);
    let session = server.header("Cookie", &cookie);
    let streams = [reader.feed(""), session.feed("")];
    writer.vertex("in time");
    wait_until("the token expires", || reader.get("/vertex/count").status == 401);
    writer.vertex("too late");
    for stream in streams {
        assert_eq!(
            field(&stream.ends_with("closed 401 Unauthorized"), "label"),
            json!(["in time"])
        );
    }
    session.get("/graph").expect(401);
    crate::audit::append(&writer, 1);
    assert_eq!(crate::audit::query(&writer, "")[0]["credential"], "oauth:dashboard");
}

#[test]
fn a_token_needs_its_expiry_issuer_audience_and_signature() {
    let server = Server::with(&format!(
        "[Security]\nJwtSecret = {SECRET:?}\nJwtIssuer = \"issuer\"\nJwtAudience = \"graphfeed\""
    ));
    let good = claims(600, "read", &["*"]);
    bearer(&server, &hs256(good.clone())).get("/graph").expect(200);
    for (claim, value) in [
        ("exp", None),
        ("iss", None),
        ("aud", None),
        ("iss", Some(json!("x"))),
        ("aud", Some(json!("x"))),
        ("nbf", Some(json!(9_999_999_999u64))),
    ] {
        let mut claims = good.clone();
        claims.as_object_mut().unwrap().remove(claim);
        claims.as_object_mut().unwrap().extend(value.map(|value| (claim.to_owned(), value)));
        bearer(&server, &hs256(claims)).get("/graph").refused(401, "Unauthorized", "token");
    }
    let token = hs256(good.clone());
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", token.split('.').nth(1).unwrap());
    let other_secret = jsonwebtoken::encode(
        &Header::default(),
        &good,
        &EncodingKey::from_secret(&[7; 32]).unwrap(),
    )
    .unwrap();
    for token in [unsigned, other_secret, Signer::new(Algorithm::ES256, "a").sign(good)] {
        bearer(&server, &token).get("/graph").expect(401);
    }
}

#[test]
fn published_keys_rotate_without_a_restart() {
    let (old, new) = (Signer::new(Algorithm::RS256, "old"), Signer::new(Algorithm::ES256, "new"));
    let (url, keys) = key_server();
    *keys.lock().unwrap() = json!([{ "kty": "of the future" }, old.public()]);
    let server = Server::with(&format!(
        "[Security]\nJwksUrl = {url:?}\nJwtIssuer = \"issuer\"\nJwtAudience = \"graphfeed\""
    ));
    let [with_old, with_new] =
        [&old, &new].map(|signer| bearer(&server, &signer.sign(claims(600, "write", &["*"]))));
    let stream = with_old.feed("");
    with_new.get("/graph").refused(401, "Unauthorized", "known key");

    *keys.lock().unwrap() = json!([new.public()]);
    with_new.vertex("after the rotation");
    assert!(stream.ends_with("closed 401 Unauthorized").is_empty());
    with_old.get("/graph").expect(401);
}

fn server_with_keys(published: Value) -> Server {
    let (url, keys) = key_server();
    *keys.lock().unwrap() = published;
    Server::with(&format!(
        "[Security]\nJwksUrl = {url:?}\nJwtIssuer = \"issuer\"\nJwtAudience = \"graphfeed\""
    ))
}

#[test]
fn every_usual_algorithm_works_whether_or_not_its_key_names_it() {
    use Algorithm::*;
    let algorithms = [EdDSA, ES256, ES384, PS256, PS384, PS512, RS256, RS384, RS512];
    let signers = algorithms.map(|algorithm| Signer::new(algorithm, &format!("{algorithm:?}")));
    for names_it in [true, false] {
        let mut keys = signers.each_ref().map(Signer::public);
        for key in &mut keys {
            key.as_object_mut().unwrap().retain(|name, _| names_it || name != "alg");
        }
        let server = server_with_keys(json!(keys));
        for signer in &signers {
            let reply = bearer(&server, &signer.sign(claims(600, "read", &["*"]))).get("/graph");
            assert_eq!(reply.status, 200, "{:?}: {}", signer.header.alg, reply.text);
        }
    }
}

#[test]
fn a_published_key_verifies_only_what_it_is_marked_for() {
    let signer = Signer::new(Algorithm::RS256, "key");
    let token = signer.sign(claims(600, "read", &["*"]));
    for (name, mark, status) in [
        ("alg", json!("PS256"), 401),
        ("alg", json!("RSA-OAEP"), 401),
        ("alg", json!("ES256"), 401),
        ("use", json!("enc"), 401),
        ("key_ops", json!(["encrypt"]), 401),
        ("key_ops", json!(["verify"]), 200),
    ] {
        let mut key = signer.public();
        key[name] = mark;
        let server = server_with_keys(json!([key]));
        assert_eq!(bearer(&server, &token).get("/graph").status, status, "{key}");
    }
}
