process DEDUP {
    memory 64.MB

    output:
    stdout

    script:
    """
    echo 'class Dedup { public static void main(String[] a) { System.out.println(new byte[150 << 20].length); } }' > Dedup.java
    java -Xmx${task.memory.toMega()}m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 Dedup.java
    """
}

workflow {
    DEDUP().view()
}
