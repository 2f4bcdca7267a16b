//! TLS on the port, and to Postgres.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use callmem::store::Store;

use super::*;
use crate::support::server::TestServer;

/// Makes `NAME.crt` and `NAME.key` for 127.0.0.1, and returns their paths.
fn certificate(directory: &Path, name: &str) -> [String; 2] {
    let [certificate, key] = ["crt", "key"].map(|kind| format!("{}/{name}.{kind}", directory.display()));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=callmem \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    output(Command::new("openssl").args(request.split_whitespace()).args(["-out", &certificate, "-keyout", &key]));
    [certificate, key]
}

#[tokio::test(flavor = "multi_thread")]
async fn the_port_speaks_both_versions_of_http_and_grpc_over_tls() {
    let (database, files) = (TestDatabase::sqlite(), tempfile::tempdir().unwrap());
    let [chain, key] = certificate(files.path(), "server");
    let server =
        TestServer::start(&database, &format!("[server]\ntls_certificate = '{chain}'\ntls_key = '{key}'")).await;
    let _silent_client = tokio::net::TcpStream::connect(server.address).await.unwrap();
    assert!(server.http.get(server.url("/healthz")).send().await.is_err());

    let root = reqwest::Certificate::from_pem(&std::fs::read(&chain).unwrap()).unwrap();
    let builder = || reqwest::Client::builder().no_proxy().tls_certs_only([root.clone()]);
    for (client, version) in [(builder(), http::Version::HTTP_2), (builder().http1_only(), http::Version::HTTP_11)] {
        let request =
            client.build().unwrap().post(format!("https://{}/callmem.v1.CallService/StartCall", server.address));
        let response = request.json(&json!({})).send().await.unwrap();
        assert_eq!((response.status().as_u16(), response.version()), (200, version));
    }
    let address = server.address.to_string();
    let notice =
        output(Command::new("grpcurl").args(["-cacert", &chain, &address, "callmem.v1.PrivacyService/GetNotice"]));
    assert!(notice.contains("assistant automatique"), "{notice}");

    let [_, other_key] = certificate(files.path(), "other");
    let config = files.path().join("mismatched.toml");
    std::fs::write(&config, format!("[server]\ntls_certificate = '{chain}'\ntls_key = '{other_key}'")).unwrap();
    let ran = run(on(&database, &["serve", "--listen", "127.0.0.1:0"]).arg("--config").arg(config));
    assert!(!ran.ok && ran.err.contains("does not go with the certificate"), "{}", ran.err);
}

/// Starts a Postgres that takes only TLS, prints its URL, and deletes it when standard input closes.
const POSTGRES_WITH_TLS: &str = r#"
    set -e; source scripts/tools.sh
    chmod 600 "$1"/server.key; [ "$(id -u)" != 0 ] || chown -R nobody "$1"
    echo 'hostssl all all 127.0.0.1/32 trust' >"$1/hba"; chmod 644 "$1/hba"
    start_postgres -c fsync=off -c ssl=on -c "ssl_cert_file=$1/server.crt" -c "ssl_key_file=$1/server.key" -c "hba_file=$1/hba"
    echo "$POSTGRES_URL"; read -r || true
"#;

#[tokio::test]
async fn postgres_is_reached_over_tls_and_checked_when_the_url_says_so() {
    let files = tempfile::tempdir_in("/tmp").unwrap();
    let ([right, _], [wrong, _]) = (certificate(files.path(), "server"), certificate(files.path(), "other"));
    let mut command = Command::new("bash");
    command.args(["-c", POSTGRES_WITH_TLS, "test"]).arg(files.path()).current_dir(env!("CARGO_MANIFEST_DIR"));
    let mut postgres = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(postgres.stdout.take().unwrap()).lines().next().expect("Postgres did not start").unwrap();

    for (url, opens) in [
        (url.clone(), true),
        (format!("{url}?sslmode=require"), true),
        (format!("{url}?sslmode=verify-full&sslrootcert={right}"), true),
        (format!("{url}?sslmode=verify-full&sslrootcert={wrong}"), false),
        (format!("{url}?sslmode=require&sslrootcert={wrong}"), false),
        (format!("{url}?sslmode=verify-full"), false),
        (format!("{url}?sslmode=disable"), false),
    ] {
        let opened = Store::postgres(&url).await;
        assert_eq!(opened.is_ok(), opens, "{url}: {opened:?}");
    }
    postgres.wait().unwrap();
}
