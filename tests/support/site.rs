//! Web sites on loopback.

use std::sync::Arc;

use axum::Router;
use axum::http::Uri;
use axum::response::Html;
use axum::routing::get;
use parking_lot::Mutex;

pub struct Site {
    pub url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn serve(router: Router) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = asked.clone();
        let router = router.layer(axum::middleware::map_request(
            move |uri: Uri, request: axum::extract::Request| {
                log.lock().push(uri.path().to_owned());
                async { request }
            },
        ));
        std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
            })
        });
        Self { url, asked }
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn hits(&self, path: &str) -> usize {
        self.asked
            .lock()
            .iter()
            .filter(|asked| *asked == path)
            .count()
    }
}

pub fn pages(pages: &[(&str, &str)]) -> Router {
    pages.iter().fold(Router::new(), |router, (path, html)| {
        router.route(path, get(Html(html.to_string())))
    })
}
