#!/usr/bin/env bash
# Usage: [ROUNDS=5] bench-redisson.sh
# Compares the Java package's lock with Redisson's, and prints a Markdown table. It takes 3 minutes.
set -euo pipefail
cd "$(dirname "$0")/../.."

bench=benches/redisson
scripts/clients/java.sh build bench >&2
mvn --batch-mode --quiet --file "$bench/pom.xml" dependency:build-classpath -Dmdep.outputFile=target/classpath >&2
classpath=clients/java/target/classes:$(<"$bench/target/classpath")
javac -encoding UTF-8 -proc:none -Xlint:all,-classfile,-try,-path -Werror -d "$bench/target/classes" \
    -cp "$classpath" "$bench"/src/main/java/*.java
exec java -Dfile.encoding=UTF-8 -Drounds="${ROUNDS:-5}" -cp "$bench/target/classes:$classpath" Bench
