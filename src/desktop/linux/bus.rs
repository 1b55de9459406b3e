//! Calls over D-Bus, each with a timeout.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::connection::Builder;
use zbus::zvariant::{DynamicType, OwnedValue, Type};
use zbus::{Connection, MessageStream};

const TIMEOUT: Duration = Duration::from_secs(2);
/// The bus sends these errors in place of a program's answer.
const UNANSWERED: [&str; 2] = [
    "org.freedesktop.DBus.Error.NoReply",
    "org.freedesktop.DBus.Error.LimitsExceeded",
];

/// A connection to one bus.
pub struct Bus {
    connection: Connection,
    has_timed_out: AtomicBool,
}

/// An object on a bus.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    /// The name of the program that has it.
    pub peer: &'a str,
    pub path: &'a str,
}

/// Waits for async work. It is for the desktop's thread, and would panic on an async worker.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(work)
}

impl Bus {
    pub async fn at(address: &str) -> zbus::Result<Self> {
        Self::with_timeout(address, TIMEOUT).await
    }

    /// `timeout` is for connecting, and for each call.
    pub async fn with_timeout(address: &str, timeout: Duration) -> zbus::Result<Self> {
        // zbus would take the escapes in a socket's path literally.
        let address = percent_decode_str(address).decode_utf8_lossy();
        let connecting = Builder::address(&*address)?.method_timeout(timeout).build();
        let connected = tokio::time::timeout(timeout, connecting).await;
        Ok(Self {
            connection: connected.map_err(std::io::Error::from)??,
            has_timed_out: AtomicBool::new(false),
        })
    }

    /// Whether a call has gone unanswered since this was last asked.
    pub fn take_timeout(&self) -> bool {
        self.has_timed_out.swap(false, Ordering::Relaxed)
    }

    /// The signals that match a rule, from now on.
    pub async fn signals(&self, rule: &str) -> zbus::Result<MessageStream> {
        MessageStream::for_match_rule(rule, &self.connection, None).await
    }

    /// `method` is written after its interface, as in `org.a11y.Bus.GetAddress`.
    pub async fn call<T: DeserializeOwned + Type>(
        &self,
        object: Object<'_>,
        method: &str,
        arguments: impl Serialize + DynamicType,
    ) -> zbus::Result<T> {
        let Object { peer, path } = object;
        let (interface, method) = method.rsplit_once('.').unwrap_or_default();
        let call =
            self.connection
                .call_method(Some(peer), path, Some(interface), method, &arguments);
        let reply = call.await;
        if let Err(zbus::Error::InputOutput(error)) = &reply
            && error.kind() == ErrorKind::TimedOut
        {
            self.has_timed_out.store(true, Ordering::Relaxed);
        }
        reply?.body().deserialize()
    }

    /// `name` is written after its interface. `None` if the property cannot be read as a `T`.
    pub async fn property<T: TryFrom<OwnedValue>>(
        &self,
        object: Object<'_>,
        name: &str,
    ) -> Option<T> {
        self.try_property(object, name).await.ok().flatten()
    }

    /// As [`Self::property`], but a program that gives no answer is an error.
    pub async fn try_property<T: TryFrom<OwnedValue>>(
        &self,
        object: Object<'_>,
        name: &str,
    ) -> zbus::Result<Option<T>> {
        let interface_and_name = name.rsplit_once('.').unwrap_or_default();
        let method = "org.freedesktop.DBus.Properties.Get";
        let reply: zbus::Result<OwnedValue> = self.call(object, method, interface_and_name).await;
        match reply {
            Ok(value) => Ok(value.try_into().ok()),
            Err(zbus::Error::MethodError(name, ..)) if !UNANSWERED.contains(&name.as_str()) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
