#!/usr/bin/env bash
# Usage: java.sh build | check | format | package FOLDER
# `build` compiles the package and the conformance driver, which `check` and `format` need.
# `check` lints, tests on the newest and the oldest libraries, installs the package in both of the
# README's ways, and tests the Spring example.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

java_client=$PWD/clients/java
target=$java_client/target
jar=$target/expset-$(sed -n 's|^  <version>\(.*\)</version>|\1|p' "$java_client/pom.xml")
formatter_version=1.28.0
# These JVMs are too short-lived to gain from the optimising compiler.
quick=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)
export MAVEN_OPTS="${quick[*]} ${MAVEN_OPTS:-}"

# Usage: maven FOLDER ARGUMENT...
maven() {
    local log
    log=$(mvn --batch-mode --no-transfer-progress --file "$1/pom.xml" -DargLine="${quick[*]}" "${@:2}" 2>&1) ||
        { echo "$log"; return 1; }
    grep -E 'Tests run:.*Skipped: [0-9]+$' <<<"$log" || true
}

format() {
    find clients/java/src clients/java/conformance benches/redisson/src examples/spring/src -name '*.java' -exec \
        java "${quick[@]}" -jar "$target/tools/google-java-format-$formatter_version-all-deps.jar" "$@" {} +
}

build() {
    step "Java: build"
    scripts/deps.sh java
    local classpath=(dependency:build-classpath -DincludeScope=compile)
    maven "$java_client" test-compile -Dmaven.compiler.failOnWarning \
        "${classpath[@]}" -Dmdep.outputFile=target/newest.classpath dependency:copy -DoutputDirectory=target/tools \
        -Dartifact="com.google.googlejavaformat:google-java-format:$formatter_version:jar:all-deps"
    unless_current "$java_client/pom.xml" "$target/oldest.pom" \
        maven "$java_client" -Doldest "${classpath[@]}" -Dmdep.outputFile=target/oldest.classpath
    javac "${quick[@]/#/-J}" -proc:none -Xlint:all,-classfile,-try -Werror -d "$target/driver" \
        -cp "$target/classes:$(<"$target/newest.classpath")" "$java_client"/conformance/*.java
}

check() {
    # The tests start their own servers, from another folder.
    REDIS_SERVER=$(realpath -s "$(command -v "${REDIS_SERVER:-redis-server}")")
    EXPSET_MODULE=$(realpath "${EXPSET_MODULE:-target/release/libexpset.so}")
    export REDIS_SERVER EXPSET_MODULE
    app=$(mktemp -d)
    trap 'rm -rf "$app"' EXIT

    step "Java: format, lint, tests on the newest libraries, and install"
    format --dry-run --set-exit-if-changed || { echo "Run: scripts/clients/java.sh format" >&2; exit 1; }
    maven "$java_client" checkstyle:check install -Dmaven.compiler.failOnWarning

    step "Java: the same classes on Spring Boot 3.4's libraries"
    maven "$java_client" -Doldest surefire:test

    step "Java: the Spring example"
    maven examples/spring test

    step "Java: the README's example, from the jar"
    first_block java "$java_client/README.md" >"$app/Example.java"
    cat >"$app/pom.xml" <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>example</artifactId><version>1</version>
  <dependencies>$(first_block xml "$java_client/README.md")</dependencies>
</project>
END
    maven "$app" org.apache.maven.plugins:maven-install-plugin:3.2.0:install-file -Dfile="$jar.jar" \
        org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath -Dmdep.outputFile=classpath
    check_readme "$java_client/README.md" java "${quick[@]}" -cp "$(<"$app/classpath")" "$app/Example.java"
}

case ${1:-} in
build) build ;;
check) check ;;
format) format --replace ;;
package)
    scripts/deps.sh java
    maven "$java_client" package -DskipTests
    mkdir -p "${2:?package needs a folder}"
    cp "$jar"{,-sources,-javadoc}.jar "$2"
    ;;
*) echo "Usage: java.sh build | check | format | package FOLDER" >&2; exit 2 ;;
esac
