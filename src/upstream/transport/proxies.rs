//! The proxy variables that OpenCode obeys. `ALL_PROXY` is not among them.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

use crate::base::env::Env;

#[derive(Clone)]
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    exceptions: String,
}

impl Proxies {
    pub fn of(env: &Env) -> Self {
        let variable = |name: &str| env.var(name).or_else(|| env.var(&name.to_uppercase()));
        let address = |name| {
            variable(name).map(|value| {
                if value.contains("://") { value.to_owned() } else { format!("http://{value}") }
            })
        };
        Self {
            http: address("http_proxy"),
            https: address("https_proxy"),
            exceptions: variable("no_proxy").unwrap_or_default().to_lowercase(),
        }
    }

    pub fn are_valid(&self) -> bool {
        self.http.iter().chain(&self.https).all(|address| Url::parse(address).is_ok())
    }

    pub fn for_url(&self, url: &Url) -> Option<String> {
        let host = url.host_str()?;
        let with_port = format!("{host}:{}", url.port_or_known_default()?);
        let bare = host.trim_matches(['[', ']']);
        let is_excepted = self.exceptions.split(',').map(str::trim).any(|entry| {
            let domain = entry.trim_start_matches(['*', '.']);
            let covers = |name: &str| {
                name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            };
            let range = entry.parse::<IpNet>().ok().zip(bare.parse::<IpAddr>().ok());
            entry == "*"
                || range.is_some_and(|(range, address)| range.contains(&address))
                || [host, bare, &with_port].into_iter().any(covers)
        });
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        proxy.clone().filter(|_| !is_excepted)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_exception_is_a_domain_with_or_without_a_port_or_a_range() {
        let exceptions = "localhost:81, .corp.test,::1,10.0.0.0/8".to_owned();
        let proxies = super::Proxies { http: Some("http://p".into()), https: None, exceptions };
        let is_proxied = |url: &str| proxies.for_url(&url.parse().unwrap()).is_some();
        let direct = [
            "http://localhost:81",
            "http://a.corp.test",
            "http://[::1]:9",
            "https://a.test",
            "http://10.1.2.3",
        ];
        assert_eq!(direct.map(is_proxied), [false; 5]);
        assert_eq!(["http://localhost:82", "http://acorp.test"].map(is_proxied), [true; 2]);
    }
}
