fn main() -> std::process::ExitCode {
    waybill_api::lambda::serve(
        "post-view-call",
        |env| waybill_api::setup::with_toolsets(env, include_bytes!("../../../mcp.json"), waybill_mcp::Mcp::new),
        waybill_post_view_call::handle,
    )
}
