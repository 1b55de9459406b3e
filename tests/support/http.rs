//! Just enough HTTP to send any header, hang up at will, and serve a fixed answer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};

use super::Value;

pub struct Connection(BufReader<TcpStream>);

pub struct Response {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub location: Option<url::Url>,
    pub body: String,
}

impl Connection {
    pub fn open(url: &str) -> Self {
        Self::try_open(url).unwrap()
    }

    pub fn try_open(url: &str) -> io::Result<Self> {
        let stream =
            TcpStream::connect(("127.0.0.1", url::Url::parse(url).unwrap().port().unwrap()))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(std::time::Duration::from_secs(90)))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn send(&mut self, method: &str, url: &str, headers: &[(String, String)], body: &str) {
        let url = url::Url::parse(url).unwrap();
        let mut head = format!(
            "{method} {} HTTP/1.1\r\nContent-Length: {}\r\n",
            &url[url::Position::BeforePath..],
            body.len()
        );
        let own = [
            ("Host".to_owned(), url.authority().to_owned()),
            ("Content-Type".to_owned(), "application/json".to_owned()),
        ];
        for (name, value) in own
            .iter()
            .filter(|own| headers.iter().all(|given| given.0 != own.0))
            .chain(headers)
        {
            head += &format!("{name}: {value}\r\n");
        }
        // A connection that has closed shows in the answer.
        let _ = self
            .0
            .get_mut()
            .write_all(format!("{head}\r\n{body}").as_bytes());
    }

    pub fn receive(&mut self) -> Response {
        self.try_receive().unwrap()
    }

    pub fn try_receive(&mut self) -> io::Result<Response> {
        let head = read_head(&mut self.0)?;
        let location = head
            .lines()
            .find_map(|line| line.strip_prefix("location: ")?.parse().ok());
        let headers = head.to_lowercase();
        let length = headers
            .lines()
            .find_map(|line| line.strip_prefix("content-length:"))
            .map_or(0, |length| length.trim().parse().unwrap());
        let mut body = vec![0; length];
        self.0.read_exact(&mut body)?;
        Ok(Response {
            status: headers[9..12].parse().unwrap(),
            headers,
            location,
            body: String::from_utf8(body).unwrap(),
        })
    }

    /// Returns once the server has seen the hang-up and closed its own end.
    pub fn hang_up(mut self) {
        self.0
            .get_ref()
            .shutdown(std::net::Shutdown::Write)
            .unwrap();
        assert_eq!(
            self.0.read(&mut [0]).unwrap_or(0),
            0,
            "the server answered first"
        );
    }
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body)
            .unwrap_or_else(|_| panic!("{} is not JSON: {}", self.status, self.body))
    }
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Response {
    let headers: Vec<_> = headers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect();
    let mut connection = Connection::open(url);
    connection.send(method, url, &headers, body);
    connection.receive()
}

/// One that stays free: it is below those that any system hands out, and is given only once.
pub fn free_port() -> String {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let first = std::process::id() % 120 * 100;
    let next = || 20_000 + (first + TRIED.fetch_add(1, Ordering::SeqCst)) % 12_000;
    std::iter::repeat_with(next)
        .find(|port| TcpListener::bind(format!("127.0.0.1:{port}")).is_ok())
        .unwrap()
        .to_string()
}

/// Serves `answer(path)` as the whole response, and gives the base URL.
pub fn site(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = read_head(&mut BufReader::new(&stream)).unwrap();
            let _ = stream.write_all(&answer(head.split(' ').nth(1).unwrap()));
        }
    });
    base
}

fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}
