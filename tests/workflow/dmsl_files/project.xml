<?xml version="1.0" encoding="UTF-8"?>
<DMSL>
  <DataModel name="shop">
    <DataMatrix name="ZÁKAZNÍCI">
      <DataField name="ID" dataType="integer"/>
      <DataField name="income" dataType="NUMBER"/>
      <DataField name="town" dataType="VARCHAR2"/>
      <DataField name="age" dataType="integer"/>
    </DataMatrix>
  </DataModel>
  <DataMiningModel name="prepared"/>
  <DomainKnowledge language="text">Příjem je v korunách.</DomainKnowledge>
  <DataMiningTask language="XML" name="Segments">
    <EMClusterAnalysis>
      <UseMatrix>ZÁKAZNÍCI</UseMatrix>
      <PrimaryKey>ID</PrimaryKey>
      <AlgorithmInfo>
        <clusters>3</clusters>
        <maxiterations>40</maxiterations>
        <LtoL>0.05</LtoL>
      </AlgorithmInfo>
    </EMClusterAnalysis>
  </DataMiningTask>
  <Knowledge language="XML" name="Segments" type="emmodel">
    <Model>
      <ModelSettings primarykey="ID" buildtable="ZÁKAZNÍCI"/>
      <MixtureModelInfo>
        <Likelihood>-4211.5</Likelihood>
        <Iterations>12</Iterations>
        <Weights><Weight>0.2</Weight><Weight>0.5</Weight><Weight>0.3</Weight></Weights>
        <Means>
          <Mean><Val>20000</Val><Val>35000</Val><Val>50000</Val></Mean>
          <Mean><Val>25.5</Val><Val>60</Val><Val>40</Val></Mean>
        </Means>
        <Variances>
          <Variance><Dim><Val>2.5E7</Val><Val>9000</Val></Dim><Dim><Val>9000</Val><Val>16</Val></Dim></Variance>
          <Variance><Dim><Val>6.4E7</Val><Val>-20000</Val></Dim><Dim><Val>-20000</Val><Val>81</Val></Dim></Variance>
          <Variance><Dim><Val>1E8</Val><Val>0</Val></Dim><Dim><Val>0</Val><Val>36</Val></Dim></Variance>
        </Variances>
      </MixtureModelInfo>
    </Model>
  </Knowledge>
</DMSL>
