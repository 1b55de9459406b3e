//! Calls over D-Bus, from the desktop's thread.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::Connection;
use zbus::connection::Builder;
use zbus::zvariant::{DynamicType, OwnedValue, Type};

const PATIENCE: Duration = Duration::from_secs(2);

/// A peer's name on the bus, and a path there.
pub type Object<'a> = (&'a str, &'a str);

pub struct Bus(Connection);

pub fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(work)
}

impl Bus {
    pub async fn session() -> zbus::Result<Self> {
        Self::connect(Builder::session()?).await
    }

    pub async fn at(address: &str) -> zbus::Result<Self> {
        Self::connect(Builder::address(address)?).await
    }

    async fn connect(builder: Builder<'_>) -> zbus::Result<Self> {
        let connected =
            tokio::time::timeout(PATIENCE, builder.method_timeout(PATIENCE).build()).await;
        connected.map_err(std::io::Error::from)?.map(Self)
    }

    /// `method` is written with its interface.
    pub async fn call<T: DeserializeOwned + Type>(
        &self,
        (peer, path): Object<'_>,
        method: &str,
        arguments: impl Serialize + DynamicType,
    ) -> zbus::Result<T> {
        let (interface, method) = method.rsplit_once('.').unwrap_or_default();
        self.0
            .call_method(Some(peer), path, Some(interface), method, &arguments)
            .await?
            .body()
            .deserialize()
    }

    pub async fn property<T: TryFrom<OwnedValue>>(
        &self,
        object: Object<'_>,
        name: &str,
    ) -> Option<T> {
        let arguments = name.rsplit_once('.')?;
        self.call::<OwnedValue>(object, "org.freedesktop.DBus.Properties.Get", arguments)
            .await
            .ok()?
            .try_into()
            .ok()
    }
}
