use arcsum_runner::client::Client;

use crate::Result;
use crate::ui::console::Console;

pub(crate) fn run(client: &Client, console: Console) -> Result<()> {
    client.check_ready()?;
    let server = client.server();
    console.result(&serde_json::json!({ "url": server, "ready": true }), || {
        format!("{server} is ready")
    })
}
