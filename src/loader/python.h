#pragma once

namespace softwarp::loader {

/// If the process is a running Python, has it install the PyTorch bridge's import hook. PYTHONPATH
/// normally does that, but a script may replace the variable and `python -I` ignores it. Only the
/// first call that finds a Python has an effect.
void offer_bridge_to_python();

}  // namespace softwarp::loader
