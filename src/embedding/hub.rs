//! Downloads a model's files from the Hugging Face hub, into the cache that its other clients use.
//!
//! A cached model is used as it is and never refreshed, so that a restart needs no network and changes no result.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::{Method, Response};
use tokio::io::AsyncWriteExt;

const ENDPOINT_DEFAULT: &str = "https://huggingface.co";
const TIMEOUT_SECS_DEFAULT: u64 = 10;
const FILE_BYTES_MAX: u64 = 4 << 30;
const COMMIT_HEADER: &str = "x-repo-commit";

pub struct Hub {
    endpoint: String,
    cache: PathBuf,
    token: Option<String>,
    is_offline: bool,
    timeout: Duration,
}

impl Hub {
    /// The hub that the `HF_*` variables describe.
    pub fn new(environment: &(dyn Fn(&str) -> Option<String> + Sync)) -> anyhow::Result<Self> {
        let variable = |name| environment(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(user_cache()?.join("huggingface")));
        let saved_token = || Some(std::fs::read_to_string(home.as_ref()?.join("token")).ok()?.trim().to_owned());
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").map(|seconds| seconds.parse::<u32>()).transpose();
        let seconds = seconds.context("HF_HUB_DOWNLOAD_TIMEOUT is not a number of seconds")?;
        Ok(Self {
            endpoint: variable("HF_ENDPOINT").as_deref().unwrap_or(ENDPOINT_DEFAULT).trim_end_matches('/').to_owned(),
            token: variable("HF_TOKEN").or_else(saved_token).filter(|token| !token.is_empty()),
            cache: path("HF_HUB_CACHE").or_else(|| Some(home?.join("hub"))).context("HF_HOME must name a folder")?,
            is_offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str())),
            timeout: Duration::from_secs(seconds.map_or(TIMEOUT_SECS_DEFAULT, u64::from)),
        })
    }

    /// The folder that holds these files of a model's main branch.
    pub async fn fetch(&self, model: &str, files: &[&str]) -> anyhow::Result<PathBuf> {
        let is_name = model.split_once('/').is_some_and(|(owner, name)| is_plain(owner) && is_plain(name));
        ensure!(is_name, "it is neither a folder nor a name such as minishlab/potion-multilingual-128M");
        let repository = self.cache.join(format!("models--{}", model.replace('/', "--")));
        let reference = repository.join("refs/main");
        let commit = match tokio::fs::read_to_string(&reference).await {
            Ok(cached) if is_plain(cached.trim()) => cached.trim().to_owned(),
            _ => {
                let commit = self.latest_commit(model, files.first().unwrap_or(&"")).await?;
                let (partial, mut file) = create_beside(&reference).await?;
                file.write_all(commit.as_bytes()).await?;
                file.flush().await?;
                partial.persist(&reference)?;
                commit
            }
        };
        let folder = repository.join("snapshots").join(&commit);
        for name in files {
            if !tokio::fs::try_exists(folder.join(name)).await? {
                let response = self.request(Method::GET, &format!("{model}/resolve/{commit}/{name}")).await?;
                save(response, &folder.join(name)).await.with_context(|| format!("cannot download {name}"))?;
            }
        }
        Ok(folder)
    }

    async fn latest_commit(&self, model: &str, file: &str) -> anyhow::Result<String> {
        let response = self.request(Method::HEAD, &format!("{model}/resolve/main/{file}")).await?;
        let commit = response.headers().get(COMMIT_HEADER).and_then(|commit| commit.to_str().ok());
        Ok(commit.filter(|commit| is_plain(commit)).context("the hub named no commit")?.to_owned())
    }

    async fn request(&self, method: Method, path: &str) -> anyhow::Result<Response> {
        ensure!(!self.is_offline, "it is not in {}, and HF_HUB_OFFLINE is set", self.cache.display());
        // Large files are served by another host, which gets no token and does not name the commit.
        let leaves_host = method == Method::GET;
        let redirects = reqwest::redirect::Policy::custom(move |attempt| {
            let is_same_host = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
            if attempt.previous().len() < 10 && (leaves_host || is_same_host) {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let client = crate::llm::http_client(self.endpoint.starts_with("http:")).redirect(redirects);
        let client = client.connect_timeout(self.timeout).read_timeout(self.timeout).build()?;
        let request = client.request(method, format!("{}/{path}", self.endpoint));
        let response = self.token.iter().fold(request, |request, token| request.bearer_auth(token)).send().await;
        // A URL may hold a password or a signature.
        let response = response.and_then(Response::error_for_status).map_err(reqwest::Error::without_url);
        response.with_context(|| format!("the hub did not give {path}"))
    }
}

/// Whether the text is safe as one part of a path or a URL.
fn is_plain(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// A temporary file to be renamed once it is whole, so that no other process reads half of it.
async fn create_beside(path: &Path) -> anyhow::Result<(tempfile::TempPath, tokio::fs::File)> {
    let folder = path.parent().unwrap_or(path);
    tokio::fs::create_dir_all(folder).await.with_context(|| format!("cannot create {}", folder.display()))?;
    // The usual permissions let another user run what was cached while an image was built.
    let (file, partial) =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?.into_parts();
    Ok((partial, file.into()))
}

async fn save(mut response: Response, path: &Path) -> anyhow::Result<()> {
    ensure!(response.status().is_success(), "the hub answered {}", response.status());
    let (partial, mut file) = create_beside(path).await?;
    let (announced, mut written) = (response.content_length().unwrap_or(0), 0);
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        written += chunk.len() as u64;
        ensure!(written.max(announced) <= FILE_BYTES_MAX, "it is over the limit of {FILE_BYTES_MAX} bytes");
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    file.sync_all().await?;
    Ok(partial.persist(path)?)
}
