//! Makes a component of a module that wit-bindgen built: `componentize IN OUT`.

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, component] = arguments.as_slice() else {
        bail!("usage: componentize IN OUT");
    };
    let encoder = wit_component::ComponentEncoder::default().validate(true);
    let bytes = encoder.module(&std::fs::read(module)?)?.encode()?;
    Ok(std::fs::write(component, bytes)?)
}
