//! The .NET launch. Pulumi's SDK for it is not to be had, so no test here declares a resource.

use serde_json::json;

use crate::support::{Sandbox, tools};

#[test]
fn dotnet_is_given_what_its_sdk_reads() {
    let Some(mut sandbox) = Sandbox::project("dotnet") else { return };
    let tools = sandbox.path("../tools");
    sandbox.add_to_path(tools);
    sandbox.script("../tools/dotnet", r#"echo "$@" >> calls; env | grep ^PULUMI_ > variables"#);
    sandbox.run("config set size 1").success();
    // The stand-in declares no stack, which must not pass for an empty program.
    sandbox.run("preview --parallel 3").failure().stdout_has("ended early");

    let project = sandbox.root().join("project");
    let project = project.display();
    assert_eq!(
        sandbox.read("calls"),
        format!("build -nologo {project}\nrun --no-build --project {project} --\n")
    );
    let variables = sandbox.read("variables");
    for expected in [
        "PULUMI_MONITOR=127.0.0.1:",
        "PULUMI_ENGINE=127.0.0.1:",
        "PULUMI_ORGANIZATION=organization\n",
        "PULUMI_PROJECT=shop\n",
        "PULUMI_STACK=dev\n",
        "PULUMI_DRY_RUN=true\n",
        "PULUMI_PARALLEL=3\n",
        "PULUMI_QUERY_MODE=false\n",
        "PULUMI_CONFIG={\"shop:size\":\"1\"}\n",
        &format!("PULUMI_ROOT_DIRECTORY={project}\n"),
        &format!("PULUMI_PWD={project}\n"),
    ] {
        assert!(variables.contains(expected), "{expected} is not in\n{variables}");
    }
}

#[test]
#[ignore = "long"]
fn the_real_dotnet_builds_and_starts_a_program_and_its_libraries_name_their_providers() {
    let prefix = tools::conda("dotnet", &["dotnet-sdk=10.0.401"]);
    let Some((prefix, mut sandbox)) = prefix.zip(Sandbox::project("dotnet")) else { return };
    let root = prefix.join("lib/dotnet");
    sandbox.add_to_path(&root).env("DOTNET_ROOT", &root).env("LD_LIBRARY_PATH", prefix.join("lib"));
    for name in ["DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE"] {
        sandbox.env(name, "true");
    }
    let sources = r#"<packageSources><clear/><add key="own" value="feed"/></packageSources>"#;
    sandbox.write("../nuget.config", format!("<configuration>{sources}</configuration>"));
    let project = |properties: &str, item: &str| {
        format!(
            r#"<Project Sdk="Microsoft.NET.Sdk"><ItemGroup>{item}</ItemGroup><PropertyGroup>
            <TargetFramework>net10.0</TargetFramework><UseAppHost>false</UseAppHost>{properties}
            </PropertyGroup></Project>"#
        )
    };
    let content = r#"<None Include="pulumi-plugin.json" Pack="True" PackagePath="content"/>"#;
    sandbox.write("../sdk/Pulumi.Yard.csproj", project("", content));
    sandbox.write("../sdk/pulumi-plugin.json", json!({"resource": true}).to_string());
    let pack = ["pack", "../sdk", "--output", "../feed", "--disable-build-servers"];
    tools::run(sandbox.tool(root.join("dotnet")).args(pack));

    let reference = r#"<PackageReference Include="Pulumi.Yard" Version="1.0.0"/>"#;
    sandbox.write("shop.csproj", project("<OutputType>Exe</OutputType>", reference));
    sandbox.write("Program.cs", "nonsense();");
    sandbox.up().failure().stdout_has("Program.cs(1,1): error CS0103");
    let program = r#"System.Console.WriteLine("in " + System.Environment.GetEnvironmentVariable("PULUMI_STACK"));"#;
    sandbox.write("Program.cs", program);
    sandbox.up().failure().stdout_has("in dev").stdout_has("ended early");
    assert_eq!(sandbox.run("plugin ls --project --json").success().json()[0]["name"], "yard");

    let runtime = "{name: dotnet, options: {binary: bin/Debug/net10.0/shop.dll}}";
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
    sandbox.write("Program.cs", "nonsense();");
    sandbox.up().failure().stdout_has("in dev");
}
