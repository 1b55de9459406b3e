//! Clients that describe themselves at a URL. Only on Linux can a variable make Longarm trust a
//! test's certificate.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use super::server;
use crate::support::http::request;
use crate::support::oauth::{BACK, Client};
use crate::support::*;

/// The document's address is one kept for examples, and is reached only through a proxy on
/// loopback.
#[test]
fn a_client_may_describe_itself_at_a_public_address_only() {
    let machine = Machine::new();
    let id = "https://203.0.113.7/client.json";
    let document = json!({
        "client_id": id,
        "client_name": "Described",
        "redirect_uris": [BACK, "http://127.0.0.1/back"],
    });
    for name in ["client.json", "copy.json"] {
        machine.write(name, format!("HTTP/1.0 200 OK\r\n\r\n{document}"));
    }
    machine.write("refused.json", "HTTP/1.0 403 Forbidden\r\n\r\n");
    machine.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
         -keyout key.pem -out cert.pem -subj /CN=test \
         -addext subjectAltName=IP:203.0.113.7 -addext basicConstraints=CA:FALSE",
    );
    let serve = [
        "s_server",
        "-HTTP",
        "-accept",
        "127.0.0.1:0",
        "-cert",
        "cert.pem",
        "-key",
        "key.pem",
    ];
    let mut site = machine
        .command("openssl")
        .args(serve)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(site.stdout.take().unwrap()).lines();
    let address = said
        .find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT ")?.to_owned()))
        .unwrap();
    let proxy = relay_to(address);
    let certificate = machine.work.join("cert.pem");
    let (machine, client) = server(
        machine
            .with("HTTPS_PROXY", &proxy)
            .with("SSL_CERT_FILE", certificate.to_str().unwrap()),
    );

    let page = |id: &str, back: &str| {
        request(
            "GET",
            &client.page_url(&[("client_id", id), ("redirect_uri", back)]),
            &[],
            "",
        )
    };
    assert_has(&page(id, "http://127.0.0.1:5555/back").body, "Described");
    for (name, cause) in [("copy.json", "another id"), ("refused.json", "HTTP 403")] {
        let refusal = page(&format!("https://203.0.113.7/{name}"), BACK);
        assert_eq!(refusal.status, 400);
        assert_has(&refusal.body, cause);
        assert_has(&refusal.body, "LONGARM_OAUTH_DOCUMENTS=off");
    }
    let local = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_has(
        &page(
            &format!("https://{}/client.json", local.local_addr().unwrap()),
            BACK,
        )
        .body,
        "could not reach",
    );
    until("the owner is told why", || {
        machine.log().contains("no public site")
    });
    local.set_nonblocking(true).unwrap();
    assert!(
        local.accept().is_err(),
        "a stranger made Longarm connect to this computer"
    );
    let described = Client {
        id: id.to_owned(),
        ..client
    };
    assert_eq!(described.chat(&described.connect(&machine)).status(), 200);
    site.kill().unwrap();
    site.wait().unwrap();
}

/// An HTTP proxy that connects every request to `address`.
fn relay_to(address: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            BufReader::new(&near)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            (&near).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let far = TcpStream::connect(&address).unwrap();
            for (mut from, mut to) in [
                (near.try_clone().unwrap(), far.try_clone().unwrap()),
                (far, near),
            ] {
                std::thread::spawn(move || {
                    // Either end may have closed by now.
                    drop(std::io::copy(&mut from, &mut to));
                    drop(to.shutdown(std::net::Shutdown::Write));
                });
            }
        }
    });
    url
}
