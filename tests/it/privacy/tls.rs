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

/// Starts a Postgres that takes only TLS, prints its URL, and deletes it when standard input closes. The role `carded`
/// needs the certificate `client.crt`, and the role `guarded` a password.
const POSTGRES_WITH_TLS: &str = r#"
    set -e; source scripts/tools.sh
    chmod 600 "$1"/server.key; [ "$(id -u)" != 0 ] || chown -R nobody "$1"
    printf 'hostssl all %s 127.0.0.1/32 %s\n' carded 'trust clientcert=verify-ca' guarded scram-sha-256 all trust >"$1/hba"
    chmod 644 "$1/hba"
    start_postgres -c fsync=off -c ssl=on -c "ssl_cert_file=$1/server.crt" -c "ssl_key_file=$1/server.key" \
        -c "ssl_ca_file=$1/client.crt" -c "hba_file=$1/hba"
    psql -q "$POSTGRES_URL" -c "CREATE ROLE carded LOGIN SUPERUSER; CREATE ROLE guarded LOGIN SUPERUSER PASSWORD 'a b'"
    echo "$POSTGRES_URL"; read -r || true
"#;

#[tokio::test]
async fn postgres_is_reached_over_tls_and_checked_when_the_url_says_so() {
    let files = tempfile::tempdir_in("/tmp").unwrap();
    let [[right, _], [wrong, wrong_key], [client, key]] =
        ["server", "other", "client"].map(|name| certificate(files.path(), name));
    let mut command = Command::new("bash");
    command.args(["-c", POSTGRES_WITH_TLS, "test"]).arg(files.path()).current_dir(env!("CARGO_MANIFEST_DIR"));
    let mut postgres = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(postgres.stdout.take().unwrap()).lines().next().expect("Postgres did not start").unwrap();
    let (misnamed, carded) = (url.replace("127.0.0.1", "localhost"), url.replace("//postgres", "//carded"));

    for (url, opens) in [
        (url.clone(), true),
        (format!("{url}?sslmode=require&target_session_attrs=primary"), true),
        (format!("{url}?sslmode=verify-full&sslrootcert={right}"), true),
        (format!("{url}?sslmode=verify-full&sslrootcert={wrong}"), false),
        (format!("{url}?sslmode=require&sslrootcert={wrong}"), false),
        (format!("{url}?sslmode=verify-full"), false),
        (format!("{url}?sslmode=disable"), false),
        (format!("{misnamed}?sslmode=verify-ca&sslrootcert={right}"), true),
        (format!("{misnamed}?sslmode=verify-ca&sslrootcert={wrong}"), false),
        (format!("{misnamed}?sslmode=verify-full&sslrootcert={right}"), false),
        (format!("{carded}?sslcert={client}&sslkey={key}"), true),
        (format!("{carded}?sslcert={client}&sslkey={wrong_key}"), false),
        (carded, false),
    ] {
        let opened = Store::postgres(&url).await;
        assert_eq!(opened.is_ok(), opens, "{url}: {opened:?}");
    }

    for (password, mode, opens) in [("a b", "require", true), ("a", "require", false), ("a b", "verify-full", false)] {
        let mut list = Command::new(env!("CARGO_BIN_EXE_callmem"));
        list.args(["keys", "list", "--database-url", &url.replace("//postgres", "//guarded")]);
        let ran = run(list.env("PGPASSWORD", password).env("PGSSLMODE", mode));
        assert_eq!(ran.ok, opens, "{password}, {mode}: {}", ran.err);
    }
    postgres.wait().unwrap();
}
