//! What well-known programs say when the sandbox keeps something from them, and name no path.

/// What a message may mean.
pub enum Cause {
    /// One of these is hidden, if the owner has it and the policy denies it.
    Credentials(&'static [&'static str]),
    /// A service is out of reach, if one of these paths or `$variables` shows that it is there.
    Service(&'static str, &'static [&'static str]),
    Device(&'static str),
    /// A write failed, perhaps in another program's folder.
    Write,
    Setuid,
    Network,
    /// A connection failed, perhaps to a port of this machine.
    Connection,
}

const DOCKER_SOCKETS: &[&str] = &[
    "/var/run/docker.sock",
    "~/.docker/run/docker.sock",
    "~/.docker/desktop/docker.sock",
    "~/.colima/default/docker.sock",
    "$DOCKER_HOST",
];

/// A phrase lacks its first letter where programs differ in its case.
pub const MESSAGES: &[(&[&str], Cause)] = &[
    (
        &[
            "nable to locate credentials",
            "ould not load credentials",
            "The config profile (",
        ],
        Cause::Credentials(&["~/.aws"]),
    ),
    (
        &[
            "denied (publickey",
            "Host key verification failed",
            "authenticity of host",
        ],
        Cause::Credentials(&["~/.ssh"]),
    ),
    (
        &["could not read Username", "Username for 'http"],
        Cause::Credentials(&[
            "~/.git-credentials",
            "~/.config/git/credentials",
            "~/.netrc",
            "~/.config/gh",
            "~/Library/Keychains",
        ]),
    ),
    (
        &["unable to create temporary object directory"],
        Cause::Write,
    ),
    (&["gh auth login"], Cause::Credentials(&["~/.config/gh"])),
    (
        &["ENEEDAUTH", "code E401"],
        Cause::Credentials(&["~/.npmrc"]),
    ),
    (
        &["gpg failed to sign", "o secret key"],
        Cause::Credentials(&["~/.gnupg"]),
    ),
    (
        &["localhost:8080 was refused", "current-context is not set"],
        Cause::Credentials(&["~/.kube"]),
    ),
    (&["az login"], Cause::Credentials(&["~/.azure"])),
    (
        &["gcloud auth", "DefaultCredentialsError"],
        Cause::Credentials(&["~/.config/gcloud"]),
    ),
    (
        &["cargo login"],
        Cause::Credentials(&["~/.cargo/credentials.toml", "~/.cargo/credentials"]),
    ),
    (
        &["no password supplied"],
        Cause::Credentials(&["~/.pgpass"]),
    ),
    (
        &["connect to the Docker daemon", "connect to the docker API"],
        Cause::Service("Docker's socket", DOCKER_SOCKETS),
    ),
    (
        &[
            "connect to bus",
            "scope bus via",
            "autolaunch D-Bus",
            "been booted with systemd",
        ],
        Cause::Service(
            "D-Bus",
            &["/run/systemd/system", "$DBUS_SESSION_BUS_ADDRESS"],
        ),
    ),
    (
        &["your authentication agent", "connecting to agent"],
        Cause::Service("ssh-agent", &["$SSH_AUTH_SOCK"]),
    ),
    (
        &[
            "open display",
            "connect to display",
            "Missing X server",
            "no $DISPLAY",
        ],
        Cause::Service("the display", &["$DISPLAY", "$WAYLAND_DISPLAY"]),
    ),
    (
        &[
            "NVIDIA-SMI has failed",
            "no NVIDIA driver",
            "no CUDA-capable",
            "No CUDA GPUs",
        ],
        Cause::Device("/dev/nvidiactl"),
    ),
    (&["access KVM kernel module"], Cause::Device("/dev/kvm")),
    (
        &[
            "\"no new privileges\" flag",
            "and have the setuid bit set",
            "is owned by uid 65534",
            "sudo: Operation not permitted",
            "/ps: Operation not permitted",
            "not permitted: sudo",
            "not permitted: ps",
        ],
        Cause::Setuid,
    ),
    (
        &[
            "etwork is unreachable",
            "ENETUNREACH",
            "resolve host",
            "in name resolution",
            "failure resolving",
            "EAI_AGAIN",
            "getaddrinfo ENOTFOUND",
            "nodename nor servname",
            "UnknownHostException",
            "dial tcp: lookup",
        ],
        Cause::Network,
    ),
    (
        &[
            "onnection refused",
            "ECONNREFUSED",
            "ailed to connect",
            "t connect to server",
        ],
        Cause::Connection,
    ),
];
