//! Building a function's clients from its environment.

use std::collections::HashMap;

use aws_config::SdkConfig;
use waybill_settings::{Env, Limits, McpSettings, ModelSettings, Models, Secret, SettingError};
use waybill_store::{KeySource, Store, Vault};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// Stops start-up.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// Can be put right without a deploy, so each request tries again.
    #[error("{0}")]
    Unready(String),
}

pub type Result<T> = std::result::Result<T, SetupError>;

pub async fn aws() -> SdkConfig {
    aws_config::from_env().http_client(waybill_http::for_sdk()).load().await
}

pub fn store_with(env: &Env, aws: &SdkConfig) -> Result<Store> {
    Ok(Store::new(aws, env.required("WAYBILL_TABLE")?, env.required("WAYBILL_BUCKET")?))
}

pub fn vault(env: &Env, store: Store) -> Vault {
    let parameter = env.get("WAYBILL_KEY_PARAMETER").map(|name| KeySource::Parameter(name.into()));
    let file = env.get("WAYBILL_KEY_FILE").map(|path| KeySource::File(path.into()));
    Vault::new(store, parameter.or(file).unwrap_or(KeySource::None))
}

/// All that most functions need.
pub async fn store(env: Env) -> Result<Store> {
    store_with(&env, &aws().await)
}

/// For a function that talks to toolsets and runs no model. `connect` is given, so that this crate links no MCP client.
pub async fn with_toolsets<T>(
    env: Env,
    mcp_json: &[u8],
    connect: fn(McpSettings, &Limits, &SdkConfig, Option<Vault>) -> T,
) -> Result<T> {
    let aws = aws().await;
    let vault = vault(&env, store_with(&env, &aws)?);
    Ok(connect(mcp(&env, &aws, mcp_json).await?, &Limits::read(&env)?, &aws, Some(vault)))
}

/// The models of `file`, with its variables as for `mcp.json`. If it lists none, the one of `PROVIDER_*`.
pub async fn models(env: &Env, aws: &SdkConfig, file: &[u8]) -> Result<Models> {
    let listed = match secrets_path(env) {
        None => Models::listed(env, file, &mut |name| env.get(name).map(str::to_owned))?,
        Some(path) => {
            let names = Models::outline(env, file)?.1;
            with_parameters(aws, path, &names, |variable| Models::listed(env, file, variable)).await?
        }
    };
    let Some(models) = listed else { return Ok(Models(vec![only_model(env, aws).await?])) };
    models.0.iter().try_for_each(ModelSettings::require_key)?;
    Ok(models)
}

/// Its key comes from SSM if the settings name one there.
async fn only_model(env: &Env, aws: &SdkConfig) -> Result<ModelSettings> {
    let mut settings = ModelSettings::read(env)?;
    settings.require_key()?;
    if let Some(name) = settings.key_parameter.clone() {
        let key =
            parameters(aws, std::slice::from_ref(&name)).await?.into_values().next().ok_or_else(|| missing(&name))?;
        settings.key = Some(Secret(key));
    }
    match secrets_path(env) {
        None => settings.additions.fill(&mut |name| env.get(name).map(str::to_owned))?,
        Some(path) => {
            let names = settings.additions.variables();
            with_parameters(aws, path, &names, |variable| settings.additions.fill(variable)).await?;
        }
    }
    Ok(settings)
}

/// The MCP settings. With `MCP_SECRETS_PATH`, each `${VAR}` of `file` comes from SSM and never from the environment.
pub async fn mcp(env: &Env, aws: &SdkConfig, file: &[u8]) -> Result<McpSettings> {
    let settings = match secrets_path(env) {
        None => McpSettings::read(env, file, &mut |name| env.get(name).map(str::to_owned))?,
        Some(path) => {
            let names = Vec::from_iter(McpSettings::outline(env, file)?.1);
            with_parameters(aws, path, &names, |variable| McpSettings::read(env, file, variable)).await?
        }
    };
    settings.require_deployable()?;
    Ok(settings)
}

fn secrets_path(env: &Env) -> Option<&str> {
    env.get("MCP_SECRETS_PATH").map(|path| path.trim_end_matches('/'))
}

/// Lets `read` look up variables of these `names`, which are the SSM parameters under `path`.
async fn with_parameters<T>(
    aws: &SdkConfig,
    path: &str,
    names: &[String],
    read: impl FnOnce(&mut dyn FnMut(&str) -> Option<String>) -> waybill_settings::Result<T>,
) -> Result<T> {
    let names: Vec<_> = names.iter().map(|name| format!("{path}/{name}")).collect();
    let found = parameters(aws, &names).await?;
    read(&mut |name| found.get(&format!("{path}/{name}")).cloned()).map_err(|error| {
        let absent = names.iter().find(|name| !found.contains_key(*name));
        absent.map_or(error.into(), |name| missing(name))
    })
}

fn missing(name: &str) -> SetupError {
    SetupError::Unready(format!(
        "The SSM parameter {name} does not exist in this Region. Create it: aws ssm put-parameter --type \
         SecureString --name {name} --value ..."
    ))
}

async fn parameters(aws: &SdkConfig, names: &[String]) -> Result<HashMap<String, String>> {
    const PER_CALL: usize = 10;
    let calls = names.chunks(PER_CALL).map(|names| {
        aws_sdk_ssm::Client::new(aws).get_parameters().set_names(Some(names.to_vec())).with_decryption(true).send()
    });
    let outputs = futures::future::try_join_all(calls).await.map_err(|error| {
        let cause = aws_sdk_ssm::error::DisplayErrorContext(error.into_service_error());
        SetupError::Unready(format!(
            "The SSM parameters {} cannot be read. Check the function's policy and the parameter's key. {cause}",
            names.join(", ")
        ))
    })?;
    let found = outputs.into_iter().flat_map(|output| output.parameters.into_iter().flatten());
    Ok(found.filter_map(|parameter| Some((parameter.name?, parameter.value?.trim().to_owned()))).collect())
}
