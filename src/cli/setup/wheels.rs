//! The Python wheels, Microsoft's and NVIDIA's own, that hold the libraries we load.

use std::env::consts::{ARCH, OS};

use anyhow::ensure;

use crate::models::{Provider, RUNTIME_VERSION};

const PROCESSORS: [&str; 2] = ["x86_64", "aarch64"];

pub struct Wheel {
    name: &'static str,
    version: &'static str,
    /// One checksum for each of [`PROCESSORS`].
    sha256: [&'static str; 2],
}

const CPU: &[Wheel] = &[Wheel {
    name: "onnxruntime",
    version: RUNTIME_VERSION,
    sha256: [
        "99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8",
        "e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054",
    ],
}];

const CUDA: &[Wheel] = &[
    Wheel {
        name: "onnxruntime-gpu",
        version: RUNTIME_VERSION,
        sha256: [
            "09637f3e38a1addc308dec5ef825a36eeb786e9615f45ec76aa29909df5cdd36",
            "44c135429a1a24a5b7fa417dc0164164c34aadc1c6c03273a5b918a1339530f2",
        ],
    },
    Wheel {
        name: "nvidia-cublas",
        version: "13.1.0.3",
        sha256: [
            "ee8722c1f0145ab246bccb9e452153b5e0515fd094c3678df50b2a0888b8b171",
            "c86fc7f7ae36d7528288c5d88098edcb7b02c633d262e7ddbb86b0ad91be5df2",
        ],
    },
    Wheel {
        name: "nvidia-cuda-runtime",
        version: "13.0.96",
        sha256: [
            "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
            "ef9bcbe90493a2b9d810e43d249adb3d02e98dd30200d86607d8d02687c43f55",
        ],
    },
    Wheel {
        name: "nvidia-cudnn-cu13",
        version: "9.19.0.56",
        sha256: [
            "d20e1734305e9d68889a96e3f35094d733ff1f83932ebe462753973e53a572bf",
            "6ed29ffaee1176c612daf442e4dd6cfeb6a0caa43ddcbeb59da94953030b1be4",
        ],
    },
    Wheel {
        name: "nvidia-curand",
        version: "10.4.0.35",
        sha256: [
            "1aee33a5da6e1db083fe2b90082def8915f30f3248d5896bcec36a579d941bfc",
            "133df5a7509c3e292aaa2b477afd0194f06ce4ea24d714d616ff36439cee349a",
        ],
    },
];

pub fn of(provider: Provider) -> &'static [Wheel] {
    match provider {
        Provider::Cpu => CPU,
        Provider::Cuda => CUDA,
    }
}

/// pip's options that pick the files whose checksums we hold, whichever Python is installed.
pub fn selectors() -> anyhow::Result<Vec<String>> {
    ensure!(
        OS == "linux" && PROCESSORS.contains(&ARCH),
        "there is no download for {OS} on {ARCH}: install ONNX Runtime and set runtime.path"
    );
    let platforms = [17, 27, 28, 34].map(|glibc| format!("--platform=manylinux_2_{glibc}_{ARCH}"));
    let python = ["--implementation=cp", "--python-version=3.12"].map(String::from);
    Ok(platforms.into_iter().chain(python).collect())
}

impl Wheel {
    pub fn requirement(&self) -> String {
        let hashes = self.sha256.map(|hash| format!("--hash=sha256:{hash}"));
        format!("{}=={} {}", self.name, self.version, hashes.join(" "))
    }
}
