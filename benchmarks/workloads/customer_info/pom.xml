<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Names the jars of CustomerInfo.java; nothing is built from it. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>wsh</groupId>
  <artifactId>cxf-peer</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties>
    <cxf.version>4.0.5</cxf.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.cxf</groupId>
      <artifactId>cxf-rt-frontend-jaxws</artifactId>
      <version>${cxf.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.cxf</groupId>
      <artifactId>cxf-rt-transports-http-jetty</artifactId>
      <version>${cxf.version}</version>
    </dependency>
    <dependency>
      <groupId>org.xerial</groupId>
      <artifactId>sqlite-jdbc</artifactId>
      <version>3.46.1.3</version>
    </dependency>
  </dependencies>
</project>
