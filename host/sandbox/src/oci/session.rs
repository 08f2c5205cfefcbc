//! Requests to one repository: finds the scheme, and logs in when the registry asks.

use docker_credential::DockerCredential;
use http_auth::ChallengeRef;
use reqwest::{Method, Response, StatusCode, Url, header::WWW_AUTHENTICATE};

use super::{
    Access, Credentials, Error, Reference,
    hosts::{authority, endpoint},
    transport::{Authorization, Request, Transport, is_denial, read_json, successful},
};

pub(super) struct Session {
    transport: Transport,
    /// The root of the API, `/v2/`.
    root: Url,
    reference: Reference,
    /// What a token must allow: `pull`, or `pull,push`.
    actions: &'static str,
    credentials: Credentials,
    /// Looked up at the first challenge, so that an open registry runs no credential helper. The first is in use.
    found: Option<Result<Vec<DockerCredential>, String>>,
    authorization: Option<Authorization>,
}

impl Session {
    pub(super) async fn open(reference: &Reference, access: &Access, actions: &'static str) -> Result<Self, Error> {
        let root = |scheme| {
            let root = Url::parse(&format!("{scheme}://{}/v2/", endpoint(reference.registry())));
            root.expect("a reference's registry is a host")
        };
        let (secure, plain) = (root("https"), root("http"));
        let transport = Transport::new(&secure, access.registries.clone()).await?;
        transport.hosts.check(&secure)?;
        // As with Docker, a registry that may use plain HTTP is still tried with TLS first.
        let is_plain = transport.hosts.may_be_plain(&plain)
            && matches!(
                transport.send(&Request::new(Method::GET, secure.clone()), None).await,
                Err(Error::NoTls { .. } | Error::Unreachable { .. })
            );
        let (reference, credentials) = (reference.clone(), access.credentials.clone());
        let root = if is_plain { plain } else { secure };
        Ok(Self { transport, root, reference, actions, credentials, found: None, authorization: None })
    }

    /// The address of one of the repository's `blobs` or `manifests`.
    pub(super) fn url(&self, kind: &str, name: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("/v2/{}/{kind}/{name}", self.reference.repository()));
        url
    }

    /// Sends a request that must succeed.
    pub(super) async fn expect(&mut self, request: Request<'_>) -> Result<Response, Error> {
        successful(self.send(request).await?).await
    }

    /// Sends a request, with each of the credentials until the registry takes one.
    pub(super) async fn send(&mut self, request: Request<'_>) -> Result<Response, Error> {
        loop {
            match (self.send_logged_in(&request).await, &mut self.found) {
                (Err(Error::WrongCredentials { .. }), Some(Ok(found))) if found.len() > 1 => found.remove(0),
                (result, _) => return result,
            };
            self.authorization = None;
        }
    }

    /// Sends a request, and once more after a challenge: the first, or one for a token that has expired.
    async fn send_logged_in(&mut self, request: &Request<'_>) -> Result<Response, Error> {
        let mut response = self.send_with_authorization(request).await?;
        // A challenge from a host that we were redirected to is not answered: the credentials are not for it.
        if response.status() == StatusCode::UNAUTHORIZED && self.is_registry(response.url()) {
            self.authorization = Some(self.log_in(&response).await?);
            response = self.send_with_authorization(request).await?;
        }
        if is_denial(&response) && self.is_registry(response.url()) { Err(self.denied()) } else { Ok(response) }
    }

    async fn send_with_authorization(&self, request: &Request<'_>) -> Result<Response, Error> {
        self.transport.send(request, self.authorization.as_ref().filter(|_| self.is_registry(&request.url))).await
    }

    fn is_registry(&self, url: &Url) -> bool {
        url.origin() == self.root.origin()
    }

    async fn log_in(&mut self, response: &Response) -> Result<Authorization, Error> {
        if self.found.is_none() {
            self.found = Some(self.credentials.find(&self.reference).await);
        }
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let challenges = headers.filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok());
        let bearer = challenges.flatten().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        match bearer {
            Some(challenge) => self.fetch_token(&challenge).await.map(Authorization::Token),
            None => self.password().ok_or_else(|| self.denied()),
        }
    }

    fn credential(&self) -> Option<&DockerCredential> {
        self.found.as_ref()?.as_ref().ok()?.first()
    }

    fn password(&self) -> Option<Authorization> {
        let DockerCredential::UsernamePassword(user, password) = self.credential()? else { return None };
        Some(Authorization::Password { user: user.clone(), password: password.clone() })
    }

    async fn fetch_token(&self, challenge: &ChallengeRef<'_>) -> Result<String, Error> {
        let parameter = |name| {
            let named = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            named.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = realm.ok_or_else(|| Error::Protocol("it names no token service".to_owned()))?;
        let mut asking = realm.clone();
        asking
            .query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{}:{}", self.reference.repository(), self.actions));
        let request = if let Some(DockerCredential::IdentityToken(token)) = self.credential() {
            let grant = [("grant_type", "refresh_token"), ("client_id", "retrial"), ("refresh_token", token)];
            asking.query_pairs_mut().extend_pairs(grant);
            let form = asking.query().unwrap_or_default().as_bytes();
            Request::new(Method::POST, realm).with_body("application/x-www-form-urlencoded", form)
        } else {
            Request::new(Method::GET, asking)
        };
        let response = self.transport.send(&request, self.password().as_ref()).await?;
        // OAuth refuses a grant with 400. The body is never shown, since it may repeat what was sent.
        if is_denial(&response) || response.status() == StatusCode::BAD_REQUEST {
            return Err(self.denied());
        }
        if !response.status().is_success() {
            return Err(Error::Refused { host: authority(response.url()), answer: response.status().to_string() });
        }
        let granted = read_json(response).await?;
        let token = ["token", "access_token"].iter().find_map(|key| granted[key].as_str().filter(|t| !t.is_empty()));
        token.map(str::to_owned).ok_or_else(|| Error::Protocol("its token service gave no token".to_owned()))
    }

    fn denied(&self) -> Error {
        let cure = self.credentials.cure(self.reference.registry());
        match &self.found {
            Some(Ok(_)) => {
                Error::WrongCredentials { action: if self.actions == "pull" { "read" } else { "write to" }, cure }
            }
            Some(Err(missing)) => Error::NoCredentials { missing: missing.clone(), cure },
            None => Error::Refused { host: authority(&self.root), answer: StatusCode::FORBIDDEN.to_string() },
        }
    }
}
