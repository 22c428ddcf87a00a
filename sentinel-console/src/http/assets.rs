//! The page's files, compiled in as they are written.

use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use crate::error::{Error, Result};

macro_rules! assets {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../../assets", $path))),)*] };
}

const ASSETS: &[(&str, &str)] = assets![
    "/css/builder.css",
    "/css/charts.css",
    "/css/content.css",
    "/css/controls.css",
    "/css/layout.css",
    "/css/theme.css",
    "/icon.svg",
    "/index.html",
    "/js/api.js",
    "/js/builder/canvas.js",
    "/js/builder/copy.js",
    "/js/builder/drag.js",
    "/js/builder/editor.js",
    "/js/builder/graph.js",
    "/js/builder/pieces.js",
    "/js/builder/preview.js",
    "/js/chart.js",
    "/js/dom.js",
    "/js/draft.js",
    "/js/format.js",
    "/js/history.js",
    "/js/main.js",
    "/js/nodes.js",
    "/js/pages/account.js",
    "/js/pages/alerts.js",
    "/js/pages/apis.js",
    "/js/pages/apps.js",
    "/js/pages/login.js",
    "/js/pages/overview.js",
    "/js/pages/resource.js",
    "/js/pages/rules.js",
    "/js/pages/versions.js",
    "/js/route.js",
    "/js/top-bar.js",
    "/js/widgets.js",
];

pub(super) async fn serve(uri: Uri) -> Result<Response> {
    let path = if uri.path() == "/" { "/index.html" } else { uri.path() };
    let (_, text) = ASSETS.iter().find(|asset| asset.0 == path).ok_or(Error::Missing("page"))?;
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, kind)], *text).into_response())
}
