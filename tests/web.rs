//! `web_fetch` and `http_request`.

mod reading;
mod requests;

use std::convert::Infallible;
use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::response::Redirect;
use axum::routing::{any, get};
use futures_util::{StreamExt, stream};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::site::{Site, pages};
use crate::support::*;

fn hops() -> Router {
    let hop = async |Query(to): Query<Vec<(String, String)>>| Redirect::temporary(&to[0].1);
    Router::new()
        .route("/hop", any(hop))
        .route("/loop", get(async || Redirect::to("/loop")))
}

fn bytes(content_type: &'static str, content: Vec<u8>) -> axum::routing::MethodRouter {
    get(([("content-type", content_type)], content))
}

fn megabytes(count: usize) -> Body {
    Body::from_stream(
        stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![b'x'; 1 << 20]))).take(count),
    )
}

const GUIDE: &str = r#"<title>Guide</title><nav><a href=/>Home</a></nav>
    <main><h1>Install</h1><p>See <a href="more">more</a>.
    <pre><code class=language-sh>make
  install</code></pre><table><tr><td>Name<td>Size<tr><td>a<td>1</table></main>
    <footer>Legal</footer>"#;

fn without_a_browser() -> (Machine, Chat) {
    let mut machine = Machine::new().with("LONGARM_CHROME", "/no/chrome");
    let chat = machine.start(OFFLINE);
    (machine, chat)
}

#[test]
fn a_static_page_becomes_markdown_with_no_browser() {
    let site = Site::serve(pages(&[("/docs/guide", GUIDE)]));
    let (_machine, chat) = without_a_browser();
    let text = chat
        .call("web_fetch", json!({ "url": site.at("/docs/guide") }))
        .body;
    for part in [
        "# Install",
        &format!("[more]({})", site.at("/docs/more")),
        "```sh\nmake\n  install\n```",
        "| a | 1 |",
    ] {
        assert_has(&text, part);
    }
    assert!(!text.contains("Home") && !text.contains("Legal"), "{text}");
}

#[test]
fn a_page_can_be_had_as_it_is() {
    let site = Site::serve(pages(&[("/", GUIDE)]));
    let (_machine, chat) = without_a_browser();
    let page = chat.call("web_fetch", json!({ "url": site.url, "format": "html" }));
    assert_eq!(page.body, GUIDE);
}

#[test]
fn a_missing_page_gives_its_status() {
    let site = Site::serve(pages(&[("/", GUIDE)]));
    let (_machine, chat) = without_a_browser();
    assert_eq!(
        chat.call("web_fetch", json!({ "url": site.at("/gone") }))
            .field("status"),
        "404"
    );
}

#[test]
fn a_missing_browser_is_named_as_the_cause() {
    let site = Site::serve(pages(&[("/", GUIDE)]));
    let (_machine, chat) = without_a_browser();
    assert_has(
        &chat.refused(
            "UNAVAILABLE",
            "browser_act",
            json!({ "steps": [{ "action": "open", "url": site.url }] }),
        ),
        "install",
    );
}

#[test]
fn other_kinds_of_content_are_read() {
    let mut picture = Vec::new();
    image::RgbImage::new(4, 3)
        .write_to(
            &mut std::io::Cursor::new(&mut picture),
            image::ImageFormat::Png,
        )
        .unwrap();
    let site = Site::serve(
        Router::new()
            .route("/json", bytes("application/json", br#"{"a":"<b>"}"#.into()))
            .route(
                "/latin",
                bytes("text/html", b"<meta charset=latin1><p>caf\xe9".into()),
            )
            .route(
                "/mislabelled",
                bytes("text/plain; charset=utf-8", b"caf\xe9".into()),
            )
            .route(
                "/labelled",
                bytes("image/png; charset=utf-8", picture.clone()),
            )
            .route("/picture", bytes("image/png", picture))
            .route("/blob", bytes("application/octet-stream", vec![0; 10])),
    );
    let (_machine, chat) = Machine::started(OFFLINE);
    let fetch = |path: &str| chat.call("web_fetch", json!({ "url": site.at(path) }));
    assert_eq!(fetch("/json").body, r#"{"a":"<b>"}"#);
    assert_eq!(fetch("/latin").body, "café");
    assert_has(&fetch("/mislabelled").text, "charset label is wrong");
    assert_eq!(fetch("/picture").raw["content"][1]["type"], "image");
    assert_eq!(fetch("/labelled").raw["content"][1]["type"], "image");
    assert_has(&fetch("/blob").body, "save_to");
}

#[test]
fn a_long_page_is_paged_from_one_fetch() {
    let long = "Zeile ü 界\n".repeat(3000);
    let site = Site::serve(Router::new().route("/long", bytes("text/plain", long.clone().into())));
    let (_machine, chat) = Machine::started(OFFLINE);
    let mut whole = String::new();
    let mut offset = Some(0);
    while offset.is_some() {
        let part = chat.call(
            "web_fetch",
            json!({ "url": site.at("/long"), "offset": offset, "max_bytes": 5000 }),
        );
        assert!(part.body.len() <= 5000);
        whole += part.body.split("[…").next().unwrap();
        offset = part.field("next_offset").parse::<u64>().ok();
    }
    assert_eq!((whole, site.hits("/long")), (long, 1));
}

#[test]
fn a_fetch_that_would_never_end_is_cut_off() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&vec![0; 40_000_000]).unwrap();
    let bomb = packer.finish().unwrap();
    let site = Site::serve(
        hops()
            .route("/endless", get(async || megabytes(usize::MAX)))
            .route(
                "/bomb",
                get((
                    [("content-encoding", "gzip"), ("content-type", "text/plain")],
                    bomb,
                )),
            ),
    );
    let (_machine, chat) = Machine::started(OFFLINE);
    for (code, url) in [
        ("FAILED", site.at("/loop")),
        ("LIMIT_EXCEEDED", site.at("/endless")),
        ("LIMIT_EXCEEDED", site.at("/bomb")),
    ] {
        chat.refused(code, "web_fetch", json!({ "url": url }));
    }
}

#[test]
fn only_web_addresses_are_fetched() {
    let site = Site::serve(hops());
    let (_machine, chat) = Machine::started(OFFLINE);
    for (code, url) in [
        ("PERMISSION_DENIED", site.at("/hop?to=file:///etc/hostname")),
        ("INVALID_ARGUMENT", "file:///etc/hostname".into()),
        ("INVALID_ARGUMENT", "chrome://version".into()),
    ] {
        chat.refused(code, "web_fetch", json!({ "url": url }));
    }
}

/// The URL of a site that signed its own certificate.
fn self_signed_site(machine: &Machine) -> String {
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost \
                   -addext subjectAltName=IP:127.0.0.1 \
                   -keyout key -out certificate";
    let made = machine
        .command("openssl")
        .args(request.split(' '))
        .output()
        .unwrap();
    assert!(
        made.status.success(),
        "{}",
        String::from_utf8_lossy(&made.stderr)
    );
    let certificate =
        CertificateDer::from_pem_slice(machine.read("certificate").as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(machine.read("key").as_bytes()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = Arc::new(
        builder
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    );
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(connection, socket);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            if lines.take_while(|line| !line.is_empty()).count() > 0 {
                let answer = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nMy app";
                stream.write_all(answer.as_bytes()).unwrap();
                stream.flush().unwrap();
            }
        }
    });
    url
}

#[test]
fn a_dev_server_with_its_own_certificate_opens() {
    let mut machine = Machine::new();
    let url = self_signed_site(&machine);
    let chat = machine.start(OFFLINE);
    for tool in ["web_fetch", "http_request"] {
        let answer = chat.call(tool, json!({ "url": url }));
        assert_has_all(&answer.text, &["My app", "certificate was not checked"]);
    }
}

#[test]
fn the_policy_judges_every_hop() {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "100");
    let chat = machine.start(OFFLINE);
    let site = Site::serve(hops());
    for host in [
        "127.0.0.1",
        "localhost",
        "0.0.0.0",
        "2130706433",
        "[::ffff:127.0.0.1]",
    ] {
        let url = format!("http://{host}:{}/healthz", machine.port);
        chat.refused("PERMISSION_DENIED", "web_fetch", json!({ "url": url }));
        chat.refused(
            "PERMISSION_DENIED",
            "http_request",
            json!({ "url": site.at(&format!("/hop?to={url}")) }),
        );
    }
    // An address for documentation, which is never connected to.
    let elsewhere = "http://203.0.113.7/";
    assert_has(
        &chat.refused(
            "PERMISSION_DENIED",
            "web_fetch",
            json!({ "url": elsewhere }),
        ),
        "network = false",
    );
    chat.refused(
        "PERMISSION_DENIED",
        "http_request",
        json!({ "url": site.at(&format!("/hop?to={elsewhere}")) }),
    );
    assert_has(
        &chat.refused(
            "APPROVAL_PENDING",
            "http_request",
            json!({ "url": elsewhere }),
        ),
        "other sites",
    );
}

#[test]
fn the_policy_judges_every_hop_of_a_rendered_page() {
    let mut machine = Machine::new()
        .with_chromium()
        .with("LONGARM_MAX_WAIT_MS", "100");
    let chat = machine.start(OFFLINE);
    let own = format!("127.0.0.1:{}/healthz", machine.port);
    let page = format!(
        "<body><script>const load = (url) => fetch(url, {{ mode: 'no-cors' }})\
         .then(() => 'loaded', () => 'refused');
         Promise.all([load('/data'), load('http://{own}')])\
         .then((both) => document.body.append(both.join(' ') + '.'.repeat(200)))</script>"
    );
    let site = Site::serve(pages(&[("/app", &page), ("/data", "")]));
    let rendered = chat.call("web_fetch", json!({ "url": site.at("/app") }));
    assert_eq!(
        (rendered.field("rendered"), &rendered.body[..14]),
        ("true", "loaded refused")
    );
    assert_eq!(
        chat.call(
            "web_fetch",
            json!({ "url": site.at("/app"), "render": "never" })
        )
        .field("rendered"),
        ""
    );
    assert_eq!(
        chat.call("browser_read", json!({ "view": "tabs" }))
            .number("tabs"),
        0
    );
}
