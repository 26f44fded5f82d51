#!/usr/bin/env bash
# Usage: client-java.sh build | check | format | package FOLDER
# `build` makes the jar and the conformance driver, which the others need.
# `check` lints and tests, installs the package in both of the README's ways, and tests the Spring example.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/client-tools.sh
source scripts/client-tools.sh

java_client=$PWD/clients/java
target=$java_client/target
formatter_version=1.28.0
# These JVMs are too short-lived to gain from the optimising compiler.
quick=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)
export MAVEN_OPTS="${quick[*]} ${MAVEN_OPTS:-}"

# Usage: maven FOLDER ARGUMENT...
maven() {
    local log
    log=$(mvn --batch-mode --no-transfer-progress --file "$1/pom.xml" "${@:2}" 2>&1) || { echo "$log"; return 1; }
    grep -E 'Tests run:.*Skipped: [0-9]+$' <<<"$log" || true
}

jar_file() { echo "$target/expset-$(sed -n 's|^  <version>\(.*\)</version>|\1|p' "$java_client/pom.xml").jar"; }

format() {
    find clients/java/src clients/java/conformance examples/spring/src -name '*.java' -exec \
        java "${quick[@]}" -jar "$target/tools/google-java-format-$formatter_version-all-deps.jar" "$@" {} +
}

build() {
    step "Java: build"
    scripts/deps.sh java
    maven "$java_client" package -DskipTests -Dmaven.compiler.failOnWarning \
        dependency:build-classpath -Dmdep.outputFile=target/classpath -DincludeScope=compile \
        dependency:copy -DoutputDirectory=target/tools \
        -Dartifact="com.google.googlejavaformat:google-java-format:$formatter_version:jar:all-deps"
    javac "${quick[@]/#/-J}" -Xlint:all,-classfile,-try -Werror -d "$target/driver" \
        -cp "$target/classes:$(<"$target/classpath")" "$java_client"/conformance/*.java
}

run_example() {
    check_readme "$java_client/README.md" \
        java "${quick[@]}" -cp "$(<"$outside/app/classpath")" "$outside/app/Example.java"
}

check() {
    outside=$(mktemp -d)
    trap 'rm -rf "$outside"' EXIT

    step "Java: format, lint and tests"
    format --dry-run --set-exit-if-changed || { echo "Run: scripts/client-java.sh format" >&2; exit 1; }
    EXPSET_RULES='room:* FEED feed:{room:*}' scripts/with-server.sh scripts/client-java.sh unit-tests

    step "Java: the jar, installed elsewhere"
    mkdir "$outside/app"
    first_block java "$java_client/README.md" >"$outside/app/Example.java"
    cat >"$outside/app/pom.xml" <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>example</artifactId><version>1</version>
  <dependencies>$(first_block xml "$java_client/README.md")</dependencies>
</project>
END
    maven "$outside/app" org.apache.maven.plugins:maven-install-plugin:3.2.0:install-file -Dfile="$(jar_file)" \
        org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath -Dmdep.outputFile=classpath
    run_example

    step "Java: the source, installed from elsewhere"
    tar -C clients --exclude=target -c java | tar -C "$outside" -x
    maven "$outside/java" install -DskipTests
    run_example

    step "Java: the Spring example"
    scripts/with-server.sh scripts/client-java.sh example-tests
}

case ${1:-} in
build) build ;;
check) check ;;
format) format --replace ;;
package)
    scripts/deps.sh java
    maven "$java_client" package -DskipTests
    mkdir -p "${2:?package needs a folder}"
    cp "$(jar_file)" "$2"
    ;;
# `check` runs these two beside a server.
unit-tests) maven "$java_client" checkstyle:check surefire:test -DargLine="${quick[*]}" ;;
example-tests) maven examples/spring test -DargLine="${quick[*]}" ;;
*) echo "Usage: client-java.sh build | check | format | package FOLDER" >&2; exit 2 ;;
esac
